/* The commands that show what a lake holds and its history: parts, feed and cursor. */
#include <inttypes.h>
#include <needle/feed.h>
#include <needle/table.h>

#include "commands/commands.h"
#include "support/console.h"
#include "support/lake.h"
#include "support/report.h"

static void show_parts(const cJSON *report)
{
    static const char *const shown[] = {"id", "partition", "level", "rows", "masked_rows", "bytes", "path"};
    const cJSON *parts = cli_json_member(report, "parts");
    if (parts->child)
        cli_show_columns(parts, shown, sizeof shown / sizeof shown[0]);
    else
        cli_printf("The table has no parts.\n");
}

static int list_parts(const cli_args *args, needle_lake *lake)
{
    needle_error err;
    char *report;
    if (needle_table_parts(lake, args->operands.items[0], &report, &err) != NEEDLE_OK)
        return cli_fail(&err);
    int status = cli_show(args, report, show_parts);
    needle_free(report);
    return status;
}

static int run_parts(const cli_args *args)
{
    return cli_with_lake(args, list_parts);
}

const cli_command cli_parts_command = {
    .name = "parts",
    .summary = "List the live Parquet files of a managed table",
    .usage = "NAME --lake L",
    .description = "Any Parquet reader can read them. Rows that are masked have been erased, but stay in the "
                   "file until it is rewritten.",
    .example = "needle parts events --lake lake/ --json",
    .options = (const cli_option[]){CLI_OPTION_LAKE, {0}},
    .operand = "NAME",
    .min_operands = 1,
    .max_operands = 1,
    .run = run_parts,
};

static void show_feed(const cJSON *report)
{
    static const char *const shown[] = {"seq",        "committed_at", "kind", "table",
                                        "rows_added", "rows_removed", "id"};
    const cJSON *commits = cli_json_member(report, "commits");
    if (commits->child)
        cli_show_columns(commits, shown, sizeof shown / sizeof shown[0]);
    else
        cli_printf("No commits after %" PRIu64 ".\n", cli_json_count(report, "after"));
}

/* Only once the commits are out, so that a reader that fails sees them again. */
static int advance(const char *cursor, needle_lake *lake, const char *report)
{
    needle_error err;
    cJSON *root = cli_json_parse(report);
    if (!root)
        return cli_out_of_memory();
    uint64_t from = cli_json_count(root, "after"), to = cli_json_count(root, "next");
    cJSON_Delete(root);
    if (fflush(stdout) != 0 || ferror(stdout))
        return cli_failf(NEEDLE_EIO, "the commits could not be written, so the cursor has not moved");
    return cli_check(needle_cursor_set(lake, cursor, to, &from, &err), &err);
}

static int read_feed(const cli_args *args, needle_lake *lake)
{
    needle_feed_options options = {.struct_size = sizeof options,
                                   .table = args->operands.count > 0 ? args->operands.items[0] : NULL,
                                   .after = cli_number(args, "after", 0),
                                   .limit = cli_number(args, "limit", 0)};
    const char *cursor = cli_text(args, "cursor");
    needle_error err;
    char *report;
    if ((cursor && needle_cursor_get(lake, cursor, &options.after, &err) != NEEDLE_OK) ||
        needle_feed_read(lake, &options, &report, &err) != NEEDLE_OK)
        return cli_fail(&err);
    int status = cli_show(args, report, show_feed);
    if (status == CLI_DONE && cli_given(args, "advance"))
        status = advance(cursor, lake, report);
    needle_free(report);
    return status;
}

static int run_feed(const cli_args *args)
{
    if (cli_given(args, "cursor") && cli_given(args, "after"))
        return cli_usage("--after cannot be combined with --cursor");
    if (cli_given(args, "advance") && !cli_given(args, "cursor"))
        return cli_usage("--advance needs --cursor");
    return cli_with_lake(args, read_feed);
}

const cli_command cli_feed_command = {
    .name = "feed",
    .summary = "List the commits of a managed table, in order",
    .usage = "[NAME] --lake L [--after N | --cursor C [--advance]] [--limit N]",
    .description = "A lake numbers its commits from 1 without a gap. With a NAME, only those that changed "
                   "that table are listed. JSON also has the parts that each added, removed and masked.",
    .example = "needle feed events --lake lake/ --after 120 --json\n"
               "needle feed events --lake lake/ --cursor export --advance --limit 100",
    .options =
        (const cli_option[]){
            CLI_OPTION_LAKE,
            {"after", CLI_NUMBER, "N", .help = "Start after this commit (default 0)"},
            {"limit", CLI_NUMBER, "N", "List at most this many", .min = 1},
            {"cursor", CLI_TEXT, "C", .help = "Start after the position of this cursor; see 'needle cursor'"},
            {"advance", CLI_FLAG, .help = "Then move the cursor past what was listed"},
            {0},
        },
    .operand = "NAME",
    .max_operands = 1,
    .run = run_feed,
};

static int list_cursors(const cli_args *args, needle_lake *lake, const char *name)
{
    needle_error err;
    char *report;
    (void)name;
    needle_status st = needle_cursor_list(lake, &report, &err);
    return cli_report(args, st, report, &err);
}

static int set_cursor(const cli_args *args, needle_lake *lake, const char *name)
{
    needle_error err;
    if (!cli_given(args, "seq"))
        return cli_usage("--seq N is required; 0 is before the first commit");
    needle_status st = needle_cursor_set(lake, name, cli_number(args, "seq", 0), NULL, &err);
    return st == NEEDLE_OK ? list_cursors(args, lake, NULL) : cli_fail(&err);
}

static int drop_cursor(const cli_args *args, needle_lake *lake, const char *name)
{
    needle_error err;
    return needle_cursor_drop(lake, name, &err) == NEEDLE_OK ? list_cursors(args, lake, NULL)
                                                             : cli_fail(&err);
}

static int run_cursor(const cli_args *args)
{
    static const cli_verb verbs[] = {
        {"list", NULL, false, "", list_cursors},
        {"set", "NAME", false, " seq ", set_cursor},
        {"drop", "NAME", false, "", drop_cursor},
        {0},
    };
    return cli_run_verb(args, verbs);
}

const cli_command cli_cursor_command = {
    .name = "cursor",
    .summary = "List, set or drop named positions in a lake's feed",
    .usage = "list --lake L\n"
             "set NAME --seq N --lake L\n"
             "drop NAME --lake L",
    .example = "needle cursor set export --seq 0 --lake lake/",
    .options =
        (const cli_option[]){
            CLI_OPTION_LAKE,
            {"seq", CLI_NUMBER, "N", .help = "The last commit that the reader has dealt with"},
            {0},
        },
    .operand = "VERB",
    .min_operands = 1,
    .max_operands = 2,
    .run = run_cursor,
};
