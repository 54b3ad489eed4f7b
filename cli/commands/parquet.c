/* The commands that read one Parquet file with no index: cat and inspect. */
#include <needle/parquet.h>

#include "commands/commands.h"
#include "support/console.h"
#include "support/report.h"

static int run_cat(const cli_args *args)
{
    cli_list columns = cli_values(args, "columns");
    needle_parquet_options options = {
        .struct_size = sizeof options, .columns = columns.items, .column_count = columns.count};
    needle_output output = cli_output(args);
    struct ArrowArrayStream stream;
    needle_error err;
    needle_status status = needle_parquet_read(args->operands.items[0], &options, &stream, &err);
    if (status == NEEDLE_OK)
        status = needle_stream_write(&stream, &output, &err);
    return cli_check(status, &err);
}

const cli_command cli_cat_command = {
    .name = "cat",
    .summary = "Print every row of a Parquet file",
    .usage = "FILE [OPTIONS]",
    .description =
        "FILE is a path or a URI. Rows are printed as they are read, so a file of any size will do.",
    .example = "needle cat lake/day=2024-01-01/part-0.parquet --columns user_id,timestamp --format csv",
    .options = (const cli_option[]){CLI_OPTION_COLUMNS, {0}},
    .operand = "FILE",
    .min_operands = 1,
    .max_operands = 1,
    .rows = true,
    .run = run_cat,
};

static int run_inspect(const cli_args *args)
{
    needle_error err;
    char *report;
    needle_status status = needle_parquet_inspect(args->operands.items[0], NULL, &report, &err);
    return cli_report(args, status, report, &err);
}

const cli_command cli_inspect_command = {
    .name = "inspect",
    .summary = "Describe a Parquet file: its schema, row groups, codecs and encodings",
    .usage = "FILE [OPTIONS]",
    .description = "FILE is a path or a URI. Only its footer is read.",
    .example = "needle inspect lake/day=2024-01-01/part-0.parquet",
    .operand = "FILE",
    .min_operands = 1,
    .max_operands = 1,
    .run = run_inspect,
};
