#include "support/lookup.h"

#include "support/key_times.h"

needle_query_options cli_lookup_options(const cli_args *args)
{
    cli_list columns = cli_values(args, "columns");
    needle_query_options opts = {.struct_size = sizeof opts,
                                 .columns = columns.items,
                                 .column_count = columns.count,
                                 .since = cli_text(args, "since"),
                                 .until = cli_text(args, "until"),
                                 .where = cli_text(args, "where"),
                                 .after = cli_text(args, "after"),
                                 .offset = cli_number(args, "offset", 0),
                                 .limit = cli_number(args, "limit", 0),
                                 .min_count = cli_number(args, "min-count", 0),
                                 .dimension = cli_text(args, "dimension"),
                                 .range_start = cli_text(args, "range-start"),
                                 .range_end = cli_text(args, "range-end"),
                                 .timeout_ms = cli_number(args, "timeout-ms", 0),
                                 .threads = cli_number(args, "threads", 0),
                                 .hooks = cli_hooks(),
                                 .table = cli_text(args, "table"),
                                 .namespace_id = cli_namespace(args)};
    opts.position_column = cli_text(args, "position-column");
    if (cli_given(args, "keep-missing"))
        opts.flags |= NEEDLE_QUERY_KEEP_MISSING;
    if (cli_given(args, "order"))
        opts.order = cli_is(args, "order", "asc") ? NEEDLE_ORDER_ASC : NEEDLE_ORDER_DESC;
    if (cli_given(args, "plan"))
        opts.goal =
            cli_is(args, "plan", "fewest-bytes") ? NEEDLE_PLAN_FEWEST_BYTES : NEEDLE_PLAN_FEWEST_ROUNDS;
    if (cli_given(args, "limit"))
        opts.flags |= NEEDLE_QUERY_HAS_LIMIT;
    if (cli_given(args, "covering-only"))
        opts.flags |= NEEDLE_QUERY_COVERING_ONLY;
    if (cli_given(args, "no-file-lists"))
        opts.flags |= NEEDLE_QUERY_NO_FILE_LISTS;
    if (cli_given(args, "prefix"))
        opts.flags |= NEEDLE_QUERY_PREFIX;
    if (cli_given(args, "no-verify"))
        opts.flags |= NEEDLE_QUERY_NO_VERIFY;
    return opts;
}

bool cli_lookup_is_range(const cli_args *args)
{
    return cli_given(args, "range-start") || cli_given(args, "range-end");
}

int cli_lookup_keys(const cli_args *args, cli_keys *keys)
{
    bool timed = cli_given(args, "until-per-key");
    if (!cli_lookup_is_range(args) && !timed)
        return cli_keys_gather(args, args->operands, "a KEY", keys);
    if (!cli_lookup_is_range(args)) {
        int status = cli_keys_gather_fields(args, args->operands, "a KEY", keys);
        return status == CLI_DONE ? cli_keys_split_times(keys) : status;
    }
    if (!cli_given(args, "dimension"))
        return cli_usage("a range needs --dimension");
    if (args->operands.count > 0 || cli_given(args, "keys-file") || timed)
        return cli_usage("a range takes no KEY");
    return CLI_DONE;
}

int cli_source_open(const cli_args *args, bool managed, bool cached, cli_source *source)
{
    if (!managed)
        return cli_open_index_with(args, cached, &source->index);
    if (!cli_given(args, "table"))
        return cli_usage("--table NAME is required with --lake");
    if (cli_given(args, "full-index"))
        return cli_usage("--full-index needs --index");
    return cli_open_lake_with(args, cached, &source->lake);
}

void cli_source_close(cli_source *source)
{
    needle_lake_close(source->lake);
    needle_index_close(source->index);
}

needle_status cli_source_lookup(const cli_source *source, const needle_text *keys, size_t key_count,
                                const needle_query_options *options, needle_query **query, needle_error *err)
{
    if (source->lake)
        return needle_lake_lookup(source->lake, keys, key_count, options, query, err);
    return needle_index_lookup(source->index, keys, key_count, options, query, err);
}
