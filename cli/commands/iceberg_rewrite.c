/* The commands that rewrite the data files of an Iceberg table: iceberg-optimize and iceberg-erase. */
#include <needle/iceberg_rewrite.h>

#include "commands/commands.h"
#include "support/console.h"
#include "support/iceberg.h"
#include "support/job.h"
#include "support/keys.h"
#include "support/report.h"
#include "support/text.h"

/* clang-format off */
#define TARGET_OPTIONS \
    CLI_OPTIONS_ICEBERG, \
    {"branch", CLI_TEXT, "NAME", .help = "Commit to this branch instead of main"}, \
    {"dry-run", CLI_FLAG, .help = "Show what would be rewritten, and write nothing"}
/* clang-format on */

static needle_iceberg_rewrite_options rewrite_options(const cli_args *args)
{
    cli_list ids = cli_values(args, "partition-id");
    return (needle_iceberg_rewrite_options){.struct_size = sizeof(needle_iceberg_rewrite_options),
                                            .hooks = cli_hooks(),
                                            .memory_bytes = cli_number(args, "memory-mb", 0) << 20,
                                            .threads = cli_number(args, "threads", 0),
                                            .flags = cli_given(args, "dry-run") ? NEEDLE_ICEBERG_DRY_RUN : 0,
                                            .index = cli_text(args, "index"),
                                            .where = cli_text(args, "where"),
                                            .partition_ids = ids.items,
                                            .partition_id_count = ids.count,
                                            .file_bytes = cli_number(args, "file-mb", 0) << 20,
                                            .temp_dir = cli_text(args, "temp-dir")};
}

static bool is_set(const cJSON *report, const char *name)
{
    return cJSON_IsTrue(cli_json_member(report, name));
}

static void show_size(const cJSON *report, const char *name)
{
    cli_printf(" (%s)", cli_format_size((double)cli_json_count(report, name)).text);
}

static void show_commit(const cJSON *report)
{
    if (is_set(report, "changed"))
        cli_printf("Committed snapshot %s in %s s.\n",
                   cli_json_text(cli_json_member(report, "snapshot_id")).data,
                   cli_json_text(cli_json_member(report, "seconds")).data);
    if (cli_json_member(report, "index"))
        cli_show_totals(cli_json_member(report, "index"));
}

static void show_optimized(const cJSON *report)
{
    bool dry = is_set(report, "dry_run");
    const cJSON *partitions = cli_json_member(report, "partitions");
    if (dry && partitions->child)
        cli_show_table(partitions, 0);
    cli_show_count(dry ? "Would rewrite " : "Rewrote ", report, "files_rewritten", "file");
    show_size(report, "bytes_rewritten");
    if (!dry) {
        cli_show_count(" as ", report, "files_written", "file");
        show_size(report, "bytes_written");
    }
    cli_show_count(dry ? ", and skip " : ", and skipped ", report, "files_skipped", "file");
    cli_printf(" already laid out.\n");
    show_commit(report);
}

static void show_list(const char *heading, const cJSON *report, const char *name)
{
    const cJSON *first = cli_json_member(report, name)->child;
    if (first)
        cli_printf("%s\n", heading);
    for (const cJSON *item = first; item; item = item->next) {
        needle_text text = cli_json_text(item);
        cli_printf("  ");
        cli_print_escaped(text.data, text.size);
        cli_printf("\n");
    }
}

static void show_erased(const cJSON *report)
{
    bool dry = is_set(report, "dry_run");
    cli_show_count(dry ? "Would erase " : "Erased ", report, "rows_erased", "row");
    cli_show_count(" from ", report, "files_rewritten", "file");
    show_size(report, "bytes_rewritten");
    cli_printf(".\n");
    if (dry)
        show_list("These files would be rewritten:", report, "files");
    show_commit(report);
    if (is_set(report, "gone"))
        cli_printf("No snapshot of the table holds the keys.\n");
    show_list("These snapshots still hold the keys:", report, "snapshots_holding_key");
    show_list("So do these branches:", report, "branches_holding_key");
    show_list("So do these tags:", report, "tags_holding_key");
    show_list("These live delete files name the keys:", report, "delete_files_holding_key");
    if (!dry)
        show_list("To remove the rest, take these steps. The statements are Spark SQL:", report, "steps");
}

static int conclude(const cli_args *args, needle_status st, char *report, void (*show)(const cJSON *),
                    const needle_error *err)
{
    int status = st == NEEDLE_OK ? cli_show(args, report, show) : cli_fail(err);
    needle_free(report);
    return status;
}

static int run_optimize(const cli_args *args)
{
    needle_iceberg_table table;
    int status = cli_iceberg_table(args, &table);
    if (status != CLI_DONE)
        return status;
    if (!cli_given(args, "key-column"))
        return cli_usage("--key-column is required");
    needle_index_spec spec = cli_spec(args);
    needle_iceberg_rewrite_options options = rewrite_options(args);
    needle_error err;
    char *report;
    needle_status st = needle_iceberg_optimize(&table, &spec, &options, &report, &err);
    return conclude(args, st, report, show_optimized, &err);
}

static int run_erase(const cli_args *args)
{
    needle_iceberg_table table;
    int status = cli_iceberg_table(args, &table);
    if (status != CLI_DONE)
        return status;
    cli_keys keys;
    status = cli_keys_gather(args, cli_values(args, "key"), "--key", &keys);
    if (status == CLI_DONE) {
        needle_index_spec spec = cli_spec(args);
        needle_iceberg_rewrite_options options = rewrite_options(args);
        needle_error err;
        char *report;
        needle_status st =
            needle_iceberg_erase(&table, &spec, keys.items, keys.count, &options, &report, &err);
        status = conclude(args, st, report, show_erased, &err);
    }
    cli_keys_release(&keys);
    return status;
}

const cli_command cli_iceberg_optimize_command = {
    .name = "iceberg-optimize",
    .summary = "Rewrite an Iceberg table in place, in a layout for lookups",
    .usage = "--key-column C --table PATH [OPTIONS]\n"
             "--key-column C --rest-uri U --namespace N --table-name T [OPTIONS]",
    .description =
        "Sorts each partition by key and time, writes it in small row groups, and commits the files as "
        "a replace. Deletes are applied, and files that are laid out already stay. A partition that "
        "another writer changes meanwhile is planned again. The old files stay until you expire their "
        "snapshots.",
    .example = "needle iceberg-optimize --table warehouse/db/events --key-column user_id --index idx/\n"
               "needle iceberg-optimize --table warehouse/db/events --key-column user_id --dry-run",
    .options =
        (const cli_option[]){
            TARGET_OPTIONS,
            {"where", CLI_TEXT, "EXPRESSION", .help = "Only partitions for whose fields this is true"},
            {"partition-id", CLI_COMMAS, "ID[,ID]", .help = "Only these partitions, as --dry-run lists them"},
            {"index", CLI_TEXT, "ROOT", .help = "Also build or update an index here, in the same pass"},
            CLI_OPTIONS_SPEC,
            {"file-mb", CLI_NUMBER, "N", "Start another file at this size (default: the table's target)",
             .min = 1, .max = CLI_MAX_MB},
            {"temp-dir", CLI_TEXT, "DIR", .help = "Where sorting spills (default: TMPDIR)"},
            CLI_OPTION_MEMORY,
            CLI_OPTION_THREADS,
            {0},
        },
    .run = run_optimize,
};

const cli_command cli_iceberg_erase_command = {
    .name = "iceberg-erase",
    .summary = "Remove the rows of some keys from an Iceberg table's files",
    .usage = "--key-column C --key K --table PATH [OPTIONS]\n"
             "--key-column C --key K --rest-uri U --namespace N --table-name T [OPTIONS]",
    .description =
        "Rewrites only the data files that hold the keys, and commits. Older snapshots keep their "
        "files, so the report names the snapshots, branches and tags that still hold the keys, and "
        "says how to expire them.",
    .example = "needle iceberg-erase --table warehouse/db/events --key-column user_id --key user_00000042",
    .options =
        (const cli_option[]){
            TARGET_OPTIONS,
            {"key-column", CLI_COMMAS, "C[,C]", "The key: a column, a.b, or several", .required = true},
            {"key", CLI_REPEATED, "K", "The key to erase", .may_be_empty = true},
            CLI_OPTION_KEYS_FILE,
            {"index", CLI_TEXT, "ROOT",
             .help = "An index of the table, which finds the files and is updated"},
            CLI_OPTION_MEMORY,
            CLI_OPTION_THREADS,
            {0},
        },
    .run = run_erase,
};
