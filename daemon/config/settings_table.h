/* Loading the settings. One table in settings_table.c gives each setting its flag, its environment variable,
 * its key in the configuration file, its default and its line of help. A flag outranks a variable, and a
 * variable outranks the file. */
#ifndef NEEDLE_DAEMON_CONFIG_SETTINGS_TABLE_H
#define NEEDLE_DAEMON_CONFIG_SETTINGS_TABLE_H

#include <stdio.h>

#include "config/settings.h"

typedef enum { SETTINGS_OK, SETTINGS_WRONG_USAGE, SETTINGS_INVALID } settings_outcome;

/* Reads the flags, the environment and the file. Release *out whatever the outcome. */
settings_outcome settings_load(int argc, char **argv, settings *out, needle_error *err);
void settings_release(settings *all);
void settings_print_help(FILE *out);

/* Logs a warning for each NEEDLED_ variable that is no setting. */
void settings_warn_of_strays(void);

#endif
