/* The commands that look keys up: query and explain. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <needle/query.h>

#include "commands/commands.h"
#include "support/lookup.h"
#include "support/report.h"

enum { SHOWN_CURSOR_BYTES = 400 };

static const cli_option options[] = {
    CLI_OPTIONS_LOOKUP,
    {"next-file", CLI_TEXT, "F",
     .help = "Write the cursor for --after to this file; it is empty after the last page"},
    {0},
};

static const cli_option explain_options[] = {CLI_OPTIONS_LOOKUP, {0}};

static int look_up(const cli_args *args, int (*answer)(const cli_args *args, needle_query *query))
{
    needle_query_options opts = cli_lookup_options(args);
    cli_keys keys = {0};
    cli_source source = {0};
    needle_query *query = NULL;
    needle_error err;
    bool managed;

    int status = cli_choose_lake(args, &managed);
    if (status == CLI_DONE)
        status = cli_lookup_keys(args, &keys);
    opts.untils = keys.untils;
    /* With one key no later lookup could use a cache, which a key with scattered rows would fill. */
    if (status == CLI_DONE)
        status = cli_source_open(args, managed, keys.count != 1, &source);
    if (status == CLI_DONE)
        status = cli_check(cli_source_lookup(&source, keys.items, keys.count, &opts, &query, &err), &err);
    if (status == CLI_DONE)
        status = answer(args, query);
    needle_query_close(query);
    cli_source_close(&source);
    cli_keys_release(&keys);
    return status;
}

static int write_rows(const cli_args *args, needle_query *query)
{
    needle_output output = cli_output(args);
    needle_error err;
    if (args->json || !cli_given(args, "covering-only"))
        return cli_check(needle_query_write(query, &output, &err), &err);
    struct ArrowArrayStream values;
    if (needle_query_covering(query, &values, &err) != NEEDLE_OK)
        return cli_fail(&err);
    return cli_check(needle_stream_write(&values, &output, &err), &err);
}

static int save_cursor(const char *path, const char *cursor)
{
    FILE *file = fopen(path, "we");
    bool written = file && (!cursor || fprintf(file, "%s\n", cursor) > 0);
    if ((file && fclose(file) != 0) || !written)
        return cli_failf(NEEDLE_EIO, "cannot write the cursor to %s: %s", path, strerror(errno));
    return CLI_DONE;
}

/* Only JSON has a place for the cursor. A script that does not page should hear nothing of it. */
static int give_cursor(const cli_args *args, needle_query *query)
{
    const char *path = cli_text(args, "next-file");
    bool shown = !args->json && !path && (cli_given(args, "after") || isatty(STDERR_FILENO));
    if (!path && !shown)
        return CLI_DONE;
    needle_error err;
    char *cursor = NULL;
    int status = CLI_DONE;
    if (!cli_given(args, "covering-only"))
        status = cli_check(needle_query_cursor(query, &cursor, &err), &err);
    if (status == CLI_DONE && path)
        status = save_cursor(path, cursor);
    else if (cursor && strlen(cursor) <= SHOWN_CURSOR_BYTES)
        cli_complain("there are more rows; continue with --after %s", cursor);
    else if (cursor)
        cli_complain("there are more rows; --next-file and --json give the cursor for --after");
    needle_free(cursor);
    return status;
}

static int write_page(const cli_args *args, needle_query *query)
{
    int status = write_rows(args, query);
    return status == CLI_DONE ? give_cursor(args, query) : status;
}

static int run_query(const cli_args *args)
{
    return look_up(args, write_page);
}

const cli_command cli_query_command = {
    .name = "query",
    .summary = "Print the rows of one or more keys",
    .usage = "KEY... --index ROOT [OPTIONS]\n"
             "KEY... --lake L --table NAME [--namespace N] [OPTIONS]\n"
             "--keys-file F --index ROOT [OPTIONS]\n"
             "--dimension C --range-start A --range-end B --index ROOT [OPTIONS]",
    .description = "Rows come key by key in the order asked, then by file path and row number. A key is "
                   "parsed as the key column's type, and binary as base64; || separates the parts of a "
                   "compound key. Put -- before keys that start with a dash and are not numbers.",
    .example = "needle query user_00000042 --index idx/\n"
               "needle query ann --lake lake/ --table events --namespace 42\n"
               "needle query --keys-file users.txt --index idx/ --since 2024-01-07 --format csv",
    .options = options,
    .operand = "KEY",
    .max_operands = SIZE_MAX,
    .rows = true,
    .run = run_query,
};

static int write_plan(const cli_args *args, needle_query *query)
{
    needle_error err;
    char *report;
    needle_status status = needle_query_explain(query, &report, &err);
    return cli_report(args, status, report, &err);
}

static int run_explain(const cli_args *args)
{
    return look_up(args, write_plan);
}

const cli_command cli_explain_command = {
    .name = "explain",
    .summary = "Show the files and byte ranges that a query would read",
    .usage = "KEY... --index ROOT [OPTIONS]\n"
             "KEY... --lake L --table NAME [--namespace N] [OPTIONS]",
    .description = "Takes the options of 'needle query', assumes a cold cache, and reads no Parquet file.",
    .example = "needle explain user_00000042 --index idx/ --columns timestamp,track_uri",
    .options = explain_options,
    .operand = "KEY",
    .max_operands = SIZE_MAX,
    .run = run_explain,
};
