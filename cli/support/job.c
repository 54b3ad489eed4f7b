/* Options and summaries of the commands that change an index. */
#include "support/job.h"

#include "support/console.h"
#include "support/report.h"
#include "support/text.h"

needle_index_spec cli_spec(const cli_args *args)
{
    cli_list keys = cli_values(args, "key-column"), dimensions = cli_values(args, "dimension");
    static const char *const no_columns[1];
    cli_list include = cli_values(args, "include");
    bool removes = include.count == 1 && !include.items[0][0];
    return (needle_index_spec){.struct_size = sizeof(needle_index_spec),
                               .key_columns = keys.items,
                               .key_column_count = keys.count,
                               .time_column = cli_text(args, "time-column"),
                               .covering = cli_text(args, "covering"),
                               .dimensions = dimensions.items,
                               .dimension_count = dimensions.count,
                               .flags = cli_given(args, "whole-keys") ? NEEDLE_BUILD_WHOLE_KEYS : 0,
                               .epoch_unit = cli_text(args, "epoch-unit"),
                               .include = removes ? no_columns : include.items,
                               .include_count = removes ? 0 : include.count};
}

needle_index_spec cli_plain_spec(const cli_args *args)
{
    needle_index_spec spec = cli_spec(args);
    cli_list types = cli_values(args, "column-type");
    spec.column_types = types.items;
    spec.column_type_count = types.count;
    spec.flags |= cli_given(args, "skip-bad-files") ? NEEDLE_BUILD_SKIP_BAD_FILES : 0;
    return spec;
}

needle_job_options cli_job(const cli_args *args)
{
    return (needle_job_options){.struct_size = sizeof(needle_job_options),
                                .hooks = cli_hooks(),
                                .memory_bytes = cli_number(args, "memory-mb", 0) << 20,
                                .threads = cli_number(args, "threads", 0),
                                .fragment = cli_text(args, "fragment")};
}

int cli_require_at_first_build(const cli_args *args, const char *option)
{
    needle_index *index;
    if (cli_given(args, option))
        return CLI_DONE;
    const char *root = cli_text(args, "index");
    needle_status status = needle_index_open(root, NULL, &index, NULL);
    needle_index_close(index);
    if (status != NEEDLE_ENOTFOUND)
        return CLI_DONE;
    return cli_usage("--%s is required, because there is no index at %s yet", option, root);
}

void cli_show_totals(const cJSON *report)
{
    bool exact = cJSON_IsTrue(cli_json_member(report, "counts_exact"));
    cli_show_count(exact ? "The index holds " : "The index holds at most ", report, "num_keys", "key");
    cli_show_count(" of ", report, "num_files", "file");
    cli_printf(" (%s)", cli_format_size((double)cli_json_count(report, "lake_bytes")).text);
    cli_show_count(" in ", report, "num_fragments", "fragment");
    cli_printf(" (%s).\n", cli_format_size((double)cli_json_count(report, "index_bytes")).text);
}

void cli_show_skipped(const cJSON *report)
{
    const cJSON *list = cli_json_member(report, "skipped_files");
    for (const cJSON *file = list ? list->child : NULL; file; file = file->next) {
        needle_text path = cli_json_text(cli_json_member(file, "path"));
        cli_printf("Skipped ");
        cli_print_escaped(path.data, path.size);
        cli_printf(", which cannot be read.\n");
    }
}

/* An index of plain files has no member that names a table. */
static void show_version(const cJSON *as_of)
{
    const char *time = cli_json_text(cli_json_member(as_of, "timestamp")).data;
    needle_text snapshot = cli_json_text(cli_json_member(as_of, "snapshot_id"));
    if (cli_json_member(as_of, "table_id"))
        cli_printf("It is at version %s of %s.\n", cli_json_text(cli_json_member(as_of, "version")).data,
                   time);
    else if (snapshot.size > 0)
        cli_printf("It is at snapshot %s of %s.\n", snapshot.data, time);
    else if (cli_json_member(as_of, "table_uuid"))
        cli_printf("The table has no snapshot yet.\n");
}

void cli_show_build(const cJSON *report)
{
    if (cJSON_IsTrue(cli_json_member(report, "changed"))) {
        cli_show_count("Indexed ", report, "rows", "row");
        cli_show_count(" of ", report, "files_scanned", "file");
        cli_printf(" in %s s", cli_json_text(cli_json_member(report, "seconds")).data);
        if (cli_json_count(report, "files_unchanged"))
            cli_show_count("; kept ", report, "files_unchanged", "unchanged file");
        if (cli_json_count(report, "files_moved"))
            cli_show_count("; recognised ", report, "files_moved", "moved file");
        if (cli_json_count(report, "files_dropped"))
            cli_show_count("; dropped ", report, "files_dropped", "file");
        if (cli_json_count(report, "null_keys"))
            cli_show_count("; left out ", report, "null_keys", "null key");
        cli_printf(".\n");
    } else {
        cli_printf("Nothing has changed: the index is up to date.\n");
    }
    cli_show_skipped(report);
    cli_show_totals(report);
    show_version(cli_json_member(report, "as_of"));
}
