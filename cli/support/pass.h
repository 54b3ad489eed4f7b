/* Showing the report of a pass over a lake's parts. */
#ifndef NEEDLE_CLI_SUPPORT_PASS_H
#define NEEDLE_CLI_SUPPORT_PASS_H

#include "support/report.h"

/* Frees the report, and gives the exit status: CLI_ERROR unless its `ok` is true. Each damaged part has been
 * named on stderr by then. */
int cli_show_pass(const cli_args *args, char *report, void (*show)(const cJSON *));

#endif
