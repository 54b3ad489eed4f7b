/* Showing the library's JSON reports. */
#ifndef NEEDLE_CLI_SUPPORT_REPORT_H
#define NEEDLE_CLI_SUPPORT_REPORT_H

#include "support/command.h"
#include "support/json.h"

/* Prints a report as it is if the command line asks for JSON, and otherwise through `show`. Returns an exit
 * status. */
int cli_show(const cli_args *args, const char *report, void (*show)(const cJSON *report));

/* The usual end of a command: reports the failure, or prints `report` as JSON or by cli_show_fields().
 * Releases `report`, and returns the exit status. */
int cli_report(const cli_args *args, needle_status status, char *report, const needle_error *err);

/* Prints an object as aligned names and values. Its objects and lists of objects follow, indented. */
void cli_show_fields(const cJSON *object);

/* Prints a list of objects as a table, with a column for each member that any of them has. */
void cli_show_table(const cJSON *list, int indent);

/* Does what cli_show_table() does, with only the named members. */
void cli_show_columns(const cJSON *list, const char *const *names, size_t count);

/* Prints `before`, a count of the report with its digits grouped, and the noun, in the plural unless it is 1.
 */
void cli_show_count(const char *before, const cJSON *report, const char *name, const char *noun);

/* Shows the report of a pass over a lake's parts, frees it, and gives the exit status: CLI_ERROR unless its
 * `ok` is true. Each damaged part has been named on stderr by then. */
int cli_show_pass(const cli_args *args, char *report, void (*show)(const cJSON *));

#endif
