/* needle ingest: loads files into a managed table. */
#include <string.h>
#include <unistd.h>

#include <needle/ingest.h>

#include "commands/commands.h"
#include "support/console.h"
#include "support/keys.h"
#include "support/lake.h"
#include "support/report.h"

static void show_ingest(const cJSON *report)
{
    if (cJSON_IsTrue(cli_json_member(report, "repeated"))) {
        cli_printf("An ingest with this idempotency key has landed already, so nothing was added.\n");
        return;
    }
    cli_show_count("Ingested ", report, "rows", "row");
    cli_show_count(" into ", report, "parts", "part");
    cli_printf(".\n");
    const cJSON *files = cli_json_member(report, "bad_rows_files");
    if (!files || !files->child)
        return;
    cli_show_count("Set aside ", report, "bad_rows", "bad row");
    for (const cJSON *file = files->child; file; file = file->next) {
        cli_printf(file == files->child ? " in " : ", ");
        cli_print_escaped(file->valuestring, strlen(file->valuestring));
    }
    cli_printf(".\n");
}

static uint32_t input_format(const cli_args *args)
{
    if (!cli_given(args, "input-format"))
        return NEEDLE_INGEST_DETECT;
    if (cli_is(args, "input-format", "csv"))
        return NEEDLE_INGEST_CSV;
    return cli_is(args, "input-format", "parquet") ? NEEDLE_INGEST_PARQUET : NEEDLE_INGEST_JSON;
}

static uint64_t flags(const cli_args *args)
{
    return (cli_given(args, "ignore-unknown") ? NEEDLE_INGEST_IGNORE_UNKNOWN : 0) |
           (cli_is(args, "date-order", "dmy") ? NEEDLE_INGEST_DAY_FIRST : 0) |
           (cli_is(args, "date-order", "mdy") ? NEEDLE_INGEST_MONTH_FIRST : 0) |
           (cli_given(args, "decimal-comma") ? NEEDLE_INGEST_DECIMAL_COMMA : 0) |
           (cli_given(args, "decimal-point") ? NEEDLE_INGEST_DECIMAL_POINT : 0) |
           (cli_is(args, "quoting", "csv") ? NEEDLE_INGEST_QUOTED : 0) |
           (cli_is(args, "quoting", "none") ? NEEDLE_INGEST_UNQUOTED : 0);
}

static const char *separator(const cli_args *args)
{
    const char *text = cli_text(args, "separator");
    if (!text)
        return "";
    return strcmp(text, "tab") == 0 || strcmp(text, "\\t") == 0 ? "\t" : text;
}

static int ingest(const cli_args *args, needle_lake *lake)
{
    static const char *const standard_input[] = {"-"};
    size_t count = args->operands.count - 1;
    needle_ingest_options options = {.struct_size = sizeof options,
                                     .format = input_format(args),
                                     .separator = (unsigned char)*separator(args),
                                     .flags = flags(args),
                                     .namespace_id = cli_namespace(args),
                                     .idempotency_key = cli_text(args, "idempotency-key"),
                                     .memory_bytes = cli_number(args, "memory-mb", 0) << 20,
                                     .threads = cli_number(args, "threads", 0),
                                     .hooks = cli_hooks(),
                                     .epoch_unit = cli_text(args, "epoch-unit"),
                                     .encoding = cli_text(args, "encoding"),
                                     .bad_rows = cli_text(args, "bad-rows")};
    needle_error err;
    char *report;
    if (needle_ingest_files(lake, args->operands.items[0], count ? args->operands.items + 1 : standard_input,
                            count ? count : 1, &options, &report, &err))
        return cli_fail(&err);
    int status = cli_show(args, report, show_ingest);
    needle_free(report);
    return status;
}

static int run_ingest(const cli_args *args)
{
    if (strlen(separator(args)) > 1)
        return cli_usage("--separator takes one ASCII character, or \"tab\"");
    if (args->operands.count == 1 && isatty(STDIN_FILENO))
        return cli_usage("name a FILE, or pipe the rows in");
    return cli_with_lake(args, ingest);
}

const cli_command cli_ingest_command = {
    .name = "ingest",
    .summary = "Load JSON Lines, CSV or Parquet into a managed table",
    .usage = "NAME [FILE...] --lake L",
    .description = "All the files go into one commit, and their rows can be looked up as soon as it lands. A "
                   "bad line is reported with its file, number and column, and then nothing is committed.\n\n"
                   "Without a FILE, or for \"-\", it reads standard input. Each file's format is found from "
                   "its content and name. Columns pair by name, in any case; one that a file lacks is null.",
    .example = "needle ingest events events.jsonl --lake lake/\n"
               "needle ingest events export.csv.gz --lake lake/ --date-order dmy",
    .options =
        (const cli_option[]){
            CLI_OPTION_LAKE,
            {"input-format", CLI_CHOICE, "jsonl|json|csv|parquet", .help = "Read every file as this format"},
            {"ignore-unknown", CLI_FLAG,
             .help = "Leave out columns that the table lacks, instead of failing"},
            {"bad-rows", CLI_TEXT, "F", .help = "Write bad rows to this new file, and load the rest"},
            {"epoch-unit", CLI_CHOICE, "s|ms|us|ns", .help = "What numbers for a time count since 1970"},
            CLI_OPTION_ENCODING,
            {"idempotency-key", CLI_TEXT, "K",
             .help = "Add nothing if these rows have landed under this key"},
            {"namespace", CLI_TEXT, "N", "Write only this tenant's rows, and fill in its packing key",
             .may_be_empty = true},
            {"separator", CLI_TEXT, "C",
             .help = "CSV: what separates cells (default: found from the header)"},
            {"date-order", CLI_CHOICE, "dmy|mdy", .help = "CSV: how to read dates such as 01/02/2024"},
            {"decimal-comma", CLI_FLAG, .help = "CSV: read 1,500 as one and a half, and 1.500 as 1500"},
            {"decimal-point", CLI_FLAG, .help = "CSV: read 1.500 as one and a half, and 1,500 as 1500"},
            {"quoting", CLI_CHOICE, "csv|none",
             .help = "CSV: whether quotes enclose cells, or are plain text"},
            CLI_OPTION_MEMORY,
            CLI_OPTION_THREADS,
            {0},
        },
    .operand = "NAME",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .run = run_ingest,
};
