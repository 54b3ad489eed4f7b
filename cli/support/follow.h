/* --follow, which makes a command that builds an index keep it current until a signal stops it. */
#ifndef NEEDLE_CLI_SUPPORT_FOLLOW_H
#define NEEDLE_CLI_SUPPORT_FOLLOW_H

#include <needle/follow.h>

#include "support/command.h"

/* Follows the source that `options` has, with the rest of them from the command line. Prints a report for
 * each update, and returns the exit status. */
int cli_follow(const cli_args *args, needle_follow_options options);

#endif
