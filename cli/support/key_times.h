/* Splitting keys that each come with a time, as KEY,TIME or KEY<tab>TIME, for --until-per-key. */
#ifndef NEEDLE_CLI_SUPPORT_KEY_TIMES_H
#define NEEDLE_CLI_SUPPORT_KEY_TIMES_H

#include "support/keys.h"

/* Leaves only the key in each item, and sets `untils`. Returns an exit status. */
int cli_keys_split_times(cli_keys *keys);

#endif
