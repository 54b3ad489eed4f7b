/* What the commands on a managed lake share: their options, and opening the lake. */
#ifndef NEEDLE_CLI_SUPPORT_LAKE_H
#define NEEDLE_CLI_SUPPORT_LAKE_H

#include <needle/lake.h>

#include "support/command.h"

/* clang-format off */
#define CLI_LAKE_HELP "The lake: a folder, or a postgres:// URI"
#define CLI_OPTION_LAKE {"lake", CLI_TEXT, "L", CLI_LAKE_HELP, .required = true, .env = "NEEDLE_LAKE"}
#define CLI_OPTIONS_INDEX_OR_LAKE \
    {"index", CLI_TEXT, "ROOT", "The index: a folder, or an s3://, gs:// or abfss:// URI", .env = "NEEDLE_INDEX"}, \
    {"lake", CLI_TEXT, "L", CLI_LAKE_HELP, .env = "NEEDLE_LAKE"}
#define CLI_OPTION_NAMESPACE \
    {"namespace", CLI_TEXT, "N", "The tenant: a value of the table's packing key", .may_be_empty = true}
/* clang-format on */

/* Decides whether a command that has CLI_OPTIONS_INDEX_OR_LAKE is meant for an index or for a lake. The
 * command line outranks the environment, and --table or --namespace asks for the lake. Returns an exit
 * status. */
int cli_choose_lake(const cli_args *args, bool *lake);

/* Opens --lake, heeding --cache-mb if the command has it. Without that option, there is a cache in memory
 * only if `cached`. Returns an exit status. */
int cli_open_lake_with(const cli_args *args, bool cached, needle_lake **lake);

/* The same, where `cached` is false. */
int cli_open_lake(const cli_args *args, needle_lake **lake);

/* Opens --lake, runs `run`, and closes it. */
int cli_with_lake(const cli_args *args, int (*run)(const cli_args *args, needle_lake *lake));

/* Returns the value of --namespace. Its `data` is NULL if the option was not given. */
needle_text cli_namespace(const cli_args *args);

/* One form of a command whose first operand is a verb, such as `table create`. */
typedef struct {
    const char *name;
    const char *operand; /* what its one operand is called; NULL: it takes none */
    bool operand_optional;
    const char *options; /* those that it takes besides --lake, each between spaces */
    int (*run)(const cli_args *args, needle_lake *lake, const char *operand);
} cli_verb;

/* Checks the command line against its verb, and runs the verb on --lake. `verbs` ends with an entry that has
 * no name. */
int cli_run_verb(const cli_args *args, const cli_verb *verbs);

#endif
