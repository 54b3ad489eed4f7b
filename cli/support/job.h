/* What the commands that change an index share: their options, and the summary that they print. */
#ifndef NEEDLE_CLI_SUPPORT_JOB_H
#define NEEDLE_CLI_SUPPORT_JOB_H

#include <needle/index.h>

#include "support/command.h"
#include "support/json.h"

/* clang-format off */
#define CLI_OPTIONS_SPEC \
    {"key-column", CLI_COMMAS, "C[,C]", .help = "The key: a column, a.b, 'EXPRESSION AS NAME', or several"}, \
    {"time-column", CLI_TEXT, "T", .help = "The column for --since, --until and --order (default: timestamp)"}, \
    {"epoch-unit", CLI_CHOICE, "s|ms|us|ns", .help = "What an integer time column counts (default: ms)"}, \
    {"covering", CLI_OPTIONAL, "SPEC", \
     .help = "Keep aggregates for each key and file, such as 'sum(ms),max(score) AS best'"}, \
    {"whole-keys", CLI_FLAG, .help = "Store unique keys whole, and not as digests that lookups confirm"}, \
    {"dimension", CLI_REPEATED, "C[:sorted]", \
     .help = "Also index this column or 'EXPRESSION AS NAME'; :sorted allows ranges and prefixes"}, \
    {"include", CLI_COMMAS, "C[,C]", .may_be_empty = true, \
     .help = "Keep a copy of these columns in the index, for lookups that read no lake file; '' removes it"}

#define CLI_OPTIONS_PLAIN_FILES \
    {"column-type", CLI_REPEATED, "NAME:TYPE", .help = "The type of a column of Hive folders, such as day:date"}, \
    {"skip-bad-files", CLI_FLAG, .help = "Leave out damaged Parquet files, and list them"}

#define CLI_OPTION_FRAGMENT \
    {"fragment", CLI_TEXT, "ID", .help = "Name the fragment that is written (default: a generated name)"}

#define CLI_OPTION_FOLLOW \
    {"follow", CLI_OPTIONAL, "SECONDS", .help = "Keep the index current, and poll this often (default 2)"}
/* clang-format on */

/* Makes an index's settings from CLI_OPTIONS_SPEC. The result borrows from `args`. */
needle_index_spec cli_spec(const cli_args *args);

/* Does what cli_spec() does, and also reads CLI_OPTIONS_PLAIN_FILES. */
needle_index_spec cli_plain_spec(const cli_args *args);

/* Makes a job's options from CLI_OPTION_MEMORY, CLI_OPTION_THREADS and CLI_OPTION_FRAGMENT, with
 * cli_hooks(). */
needle_job_options cli_job(const cli_args *args);

/* Reports a usage error if `option` was not given and --index names no index yet. A later build may leave the
 * option out, because an index remembers its settings. */
int cli_require_at_first_build(const cli_args *args, const char *option);

/* For cli_show(): these print the report of a build, and the line with an index's totals that ends it. */
void cli_show_build(const cJSON *report);
void cli_show_totals(const cJSON *report);

/* Lists the report's `skipped_files`, if it has any. */
void cli_show_skipped(const cJSON *report);

#endif
