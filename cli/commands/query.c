/* The commands that look keys up: query and explain. */
#include <needle/query.h>

#include "commands/commands.h"
#include "support/keys.h"
#include "support/lake.h"
#include "support/open.h"
#include "support/report.h"

static const cli_option options[] = {
    CLI_OPTIONS_INDEX_OR_LAKE,
    {"table", CLI_TEXT, "NAME", .help = "The table of the lake"},
    CLI_OPTION_NAMESPACE,
    CLI_OPTION_KEYS_FILE,
    CLI_OPTION_COLUMNS,
    {"since", CLI_TEXT, "T", .help = "Only rows at or after this time: ISO 8601, or milliseconds since 1970"},
    {"until", CLI_TEXT, "T", .help = "Only rows at or before this time; a bare date is that whole UTC day"},
    {"order", CLI_CHOICE, "asc|desc", .help = "Sort each key's rows by the time column"},
    {"offset", CLI_NUMBER, "N", .help = "Skip this many rows of each key, after filters"},
    {"limit", CLI_NUMBER, "N", .help = "Return at most this many rows of each key"},
    {"min-count", CLI_NUMBER, "N", "Leave out each file that holds fewer of the key's rows",
     .alias = "min-listens"},
    {"covering-only", CLI_FLAG, .help = "Give each file's aggregates from the index, and no rows"},
    {"dimension", CLI_TEXT, "C", .help = "Look the keys up in this dimension instead of the key column"},
    {"range-start", CLI_TEXT, "A", "With no KEY: every value of a sorted dimension from A on",
     .may_be_empty = true},
    {"range-end", CLI_TEXT, "B", "With no KEY: every value up to and including B", .may_be_empty = true},
    CLI_OPTIONS_OPEN,
    {"no-verify", CLI_FLAG, .help = "Read files even if they have changed since indexing; rows may be wrong"},
    {"plan", CLI_CHOICE, "fewest-bytes|fewest-rounds",
     .help = "What to save (default: bytes on a local disk, round trips elsewhere)"},
    {"timeout-ms", CLI_NUMBER, "N", "Fail if the lookup takes longer than this", .min = 1, .max = UINT32_MAX},
    {0},
};

static needle_query_options query_options(const cli_args *args)
{
    cli_list columns = cli_values(args, "columns");
    needle_query_options opts = {.struct_size = sizeof opts,
                                 .columns = columns.items,
                                 .column_count = columns.count,
                                 .since = cli_text(args, "since"),
                                 .until = cli_text(args, "until"),
                                 .offset = cli_number(args, "offset", 0),
                                 .limit = cli_number(args, "limit", 0),
                                 .min_count = cli_number(args, "min-count", 0),
                                 .dimension = cli_text(args, "dimension"),
                                 .range_start = cli_text(args, "range-start"),
                                 .range_end = cli_text(args, "range-end"),
                                 .timeout_ms = cli_number(args, "timeout-ms", 0),
                                 .hooks = cli_hooks(),
                                 .table = cli_text(args, "table"),
                                 .namespace_id = cli_namespace(args)};
    if (cli_given(args, "order"))
        opts.order = cli_is(args, "order", "asc") ? NEEDLE_ORDER_ASC : NEEDLE_ORDER_DESC;
    if (cli_given(args, "plan"))
        opts.goal =
            cli_is(args, "plan", "fewest-bytes") ? NEEDLE_PLAN_FEWEST_BYTES : NEEDLE_PLAN_FEWEST_ROUNDS;
    if (cli_given(args, "limit"))
        opts.flags |= NEEDLE_QUERY_HAS_LIMIT;
    if (cli_given(args, "covering-only"))
        opts.flags |= NEEDLE_QUERY_COVERING_ONLY;
    if (cli_given(args, "no-verify"))
        opts.flags |= NEEDLE_QUERY_NO_VERIFY;
    return opts;
}

static int gather_keys(const cli_args *args, cli_keys *keys)
{
    if (!cli_given(args, "range-start") && !cli_given(args, "range-end"))
        return cli_keys_gather(args, args->operands, "a KEY", keys);
    if (!cli_given(args, "dimension"))
        return cli_usage("a range needs --dimension");
    if (args->operands.count > 0 || cli_given(args, "keys-file"))
        return cli_usage("a range takes no KEY");
    return CLI_DONE;
}

static int start_in_index(const cli_args *args, const cli_keys *keys, needle_index **index,
                          needle_query **query)
{
    needle_error err;
    /* With one key no later lookup could use a cache, which a key with scattered rows would fill. */
    int status = cli_open_index_with(args, keys->count != 1, index);
    if (status != CLI_DONE)
        return status;
    needle_query_options opts = query_options(args);
    return cli_check(needle_index_lookup(*index, keys->items, keys->count, &opts, query, &err), &err);
}

static int start_in_lake(const cli_args *args, const cli_keys *keys, needle_lake **lake, needle_query **query)
{
    needle_error err;
    if (!cli_given(args, "table"))
        return cli_usage("--table NAME is required with --lake");
    if (cli_given(args, "full-index"))
        return cli_usage("--full-index needs --index");
    int status = cli_open_lake(args, lake);
    if (status != CLI_DONE)
        return status;
    needle_query_options opts = query_options(args);
    return cli_check(needle_lake_lookup(*lake, keys->items, keys->count, &opts, query, &err), &err);
}

static int look_up(const cli_args *args, int (*answer)(const cli_args *args, needle_query *query))
{
    cli_keys keys = {0};
    needle_index *index = NULL;
    needle_lake *lake = NULL;
    needle_query *query = NULL;
    bool managed;

    int status = cli_choose_lake(args, &managed);
    if (status == CLI_DONE)
        status = gather_keys(args, &keys);
    if (status == CLI_DONE)
        status =
            managed ? start_in_lake(args, &keys, &lake, &query) : start_in_index(args, &keys, &index, &query);
    if (status == CLI_DONE)
        status = answer(args, query);
    needle_query_close(query);
    needle_lake_close(lake);
    needle_index_close(index);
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

static int run_query(const cli_args *args)
{
    return look_up(args, write_rows);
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
    .options = options,
    .operand = "KEY",
    .max_operands = SIZE_MAX,
    .run = run_explain,
};
