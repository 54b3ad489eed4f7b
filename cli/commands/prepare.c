/* The commands that write a dataset: prepare and generate. */
#include <string.h>

#include "commands/commands.h"
#include "support/console.h"
#include "support/job.h"
#include "support/report.h"
#include "support/sample.h"
#include "support/text.h"

/* clang-format off */
#define OUTPUT_OPTIONS \
    {"out", CLI_TEXT, "OUT", "A folder, or an s3://, gs:// or abfss:// URI, that holds nothing yet", .required = true}, \
    CLI_OPTION_MODE, \
    {"codec", CLI_CHOICE, "zstd|snappy|lz4_raw|gzip|none", .help = "Compression (default: zstd)"}, \
    {"level", CLI_NUMBER, "N", "The level of zstd (default 1) or gzip (default 6)", .min = 1, .max = 22}, \
    {"index", CLI_TEXT, "ROOT", .help = "Also build an index here, in the same pass"}, \
    {"file-mb", CLI_NUMBER, "N", "Start another file once one is this large (default 1024)", .min = 1, \
     .max = CLI_MAX_MB}, \
    {"temp-dir", CLI_TEXT, "DIR", .help = "Where sorting spills (default: beside a local output, else TMPDIR)"}, \
    CLI_OPTION_MEMORY, \
    CLI_OPTION_THREADS
/* clang-format on */

static needle_prepare_options output_options(const cli_args *args)
{
    cli_list folders = cli_values(args, "partition-by");
    return (needle_prepare_options){.struct_size = sizeof(needle_prepare_options),
                                    .hooks = cli_hooks(),
                                    .mode = cli_text(args, "mode"),
                                    .codec = cli_text(args, "codec"),
                                    .level = (int64_t)cli_number(args, "level", 0),
                                    .index = cli_text(args, "index"),
                                    .memory_bytes = cli_number(args, "memory-mb", 0) << 20,
                                    .threads = cli_number(args, "threads", 0),
                                    .file_bytes = cli_number(args, "file-mb", 0) << 20,
                                    .temp_dir = cli_text(args, "temp-dir"),
                                    .partition_columns = folders.items,
                                    .partition_column_count = folders.count,
                                    .flags = cli_given(args, "update") ? NEEDLE_PREPARE_UPDATE : 0};
}

static void show_prepared(const cJSON *report)
{
    needle_text out = cli_json_text(cli_json_member(report, "out"));
    const char *mode = cli_json_text(cli_json_member(report, "mode")).data;
    cli_show_count("Wrote ", report, "rows", "row");
    cli_show_count(" as ", report, "files", "file");
    cli_printf(" (%s, %s) to ", cli_format_size((double)cli_json_count(report, "bytes")).text, mode);
    cli_print_escaped(out.data, out.size);
    cli_printf(" in %s s.\n", cli_json_text(cli_json_member(report, "seconds")).data);
    if (cli_json_count(report, "partitions_unchanged") + cli_json_count(report, "files_removed") > 0) {
        cli_show_count("Kept ", report, "partitions_unchanged", "unchanged partition");
        cli_show_count(", and removed ", report, "files_removed", "outdated file");
        cli_printf(".\n");
    }
    if (strcmp(mode, "interleaved") == 0)
        cli_printf("This layout stores every page twice, and can take four times the input's space. The mode "
                   "row-groups also needs one request a file.\n");
    cli_show_skipped(report);
    if (cli_json_member(report, "index"))
        cli_show_totals(cli_json_member(report, "index"));
}

static int conclude(const cli_args *args, needle_status st, char *report, const needle_error *err)
{
    int status = st == NEEDLE_OK ? cli_show(args, report, show_prepared) : cli_fail(err);
    needle_free(report);
    return status;
}

static int run_prepare(const cli_args *args)
{
    if (!cli_given(args, "key-column"))
        return cli_usage("--key-column is required");
    if (!cli_given(args, "index") && (cli_given(args, "covering") || cli_given(args, "dimension")))
        return cli_usage("--covering and --dimension need --index");
    if (!cli_given(args, "index") && cli_given(args, "include"))
        return cli_usage("--include needs --index");
    cli_list data = cli_values(args, "data");
    needle_index_spec spec = cli_plain_spec(args);
    needle_prepare_options opts = output_options(args);
    needle_error err;
    char *report;
    needle_status st =
        needle_prepare_files(data.items, data.count, cli_text(args, "out"), &spec, &opts, &report, &err);
    return conclude(args, st, report, &err);
}

const cli_command cli_prepare_command = {
    .name = "prepare",
    .summary = "Rewrite a dataset into a layout made for lookups",
    .usage = "--data DIR|URI|GLOB... --out OUT --key-column C[,C] [OPTIONS]",
    .description =
        "Sorts the rows of each Hive folder by key and time, on disk if need be, and writes them to a new "
        "place as Parquet that any engine reads. The input is only read.\n\n"
        "zstd-frames suits local disks: a key costs a few kilobytes. row-groups suits object stores: a key "
        "costs one request a file. sorted has small pages, for any codec. "
        "one-page-per-key reads the fewest bytes, and has the largest index. aligned starts each read on a "
        "4 KiB boundary. interleaved needs one request a file, but up to four times the space. cogrouped and "
        "blob "
        "store one row a key, with its events as a list of structs or as JSON. plain only sorts.",
    .example =
        "needle prepare --data lake/ --out prepared/ --key-column user_id --index idx/\n"
        "needle prepare --data lake/ --out s3://logs/hot --key-column user_id --mode row-groups --update",
    .options =
        (const cli_option[]){
            {"data", CLI_SEVERAL, "DIR|URI|GLOB", "Folders, files or patterns to read", .required = true},
            OUTPUT_OPTIONS,
            CLI_OPTIONS_SPEC,
            CLI_OPTIONS_PLAIN_FILES,
            {"partition-by", CLI_COMMAS, "C[,C]", .help = "Turn these columns into Hive folders"},
            {"update", CLI_FLAG,
             .help = "Rewrite only those partitions of an earlier output whose input has changed"},
            {0},
        },
    .run = run_prepare,
};

static int run_generate(const cli_args *args)
{
    cli_sample sample = cli_sample_settings(args);
    needle_error err;
    char *report;
    needle_status st = cli_sample_write(&sample, cli_text(args, "out"), output_options(args), &report, &err);
    return conclude(args, st, report, &err);
}

const cli_command cli_generate_command = {
    .name = "generate",
    .summary = "Write a sample lake of listening events",
    .usage = "--out OUT [--mode M] [OPTIONS]",
    .description = "The key is user_id, and each day is a Hive folder. Users with low numbers listen most. "
                   "See 'needle prepare --help' for the modes.",
    .example = "needle generate --out lake/\n"
               "needle generate --out lake/ --mode interleaved --files 30 --rows 500000 --index idx/",
    .options = (const cli_option[]){OUTPUT_OPTIONS, CLI_OPTIONS_SAMPLE, {0}},
    .run = run_generate,
};
