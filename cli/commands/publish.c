/* needle publish: keeps Iceberg metadata for a managed table. */
#include <needle/publish.h>

#include "commands/commands.h"
#include "support/console.h"
#include "support/job.h"
#include "support/lake.h"
#include "support/report.h"

static void show_tables(const cJSON *report)
{
    const cJSON *tables = cli_json_member(report, "tables"), *problems = cli_json_member(report, "problems");
    if (cJSON_GetArraySize(tables) > 0)
        cli_show_columns(tables, (const char *[]){"table", "seq", "metadata_location"}, 3);
    if (cJSON_GetArraySize(problems) > 0)
        cli_show_columns(problems, (const char *[]){"table", "message"}, 2);
    else if (cJSON_GetArraySize(tables) == 0)
        cli_printf("No published table has changed.\n");
}

static int publish(const cli_args *args, needle_lake *lake)
{
    const char *table = args->operands.count > 0 ? args->operands.items[0] : NULL;
    needle_job_options job = cli_job(args);
    needle_publish_options options = {.struct_size = sizeof options,
                                      .hooks = job.hooks,
                                      .format_version = cli_number(args, "format-version", 0),
                                      .flags = cli_given(args, "stop") ? NEEDLE_PUBLISH_STOP : 0};
    needle_error err;
    char *report;
    needle_status st = needle_lake_publish(lake, table, &options, &report, &err);
    if (st == NEEDLE_OK && !table)
        return cli_show_pass(args, report, show_tables);
    return cli_report(args, st, report, &err);
}

static int run_publish(const cli_args *args)
{
    return cli_with_lake(args, publish);
}

const cli_command cli_publish_command = {
    .name = "publish",
    .summary = "Publish a managed table as an Iceberg table, over the same files",
    .usage = "NAME --lake L [--format-version N]\n"
             "NAME --lake L --stop\n"
             "--lake L",
    .description = "It writes Iceberg metadata for the table as it is now, and reports the metadata_location "
                   "that Spark, DuckDB and PyIceberg open. Run it again to publish later commits. Without a "
                   "name, it does that for every table that is published.",
    .example = "needle publish events --lake lake/",
    .options =
        (const cli_option[]){
            CLI_OPTION_LAKE,
            {"format-version", CLI_NUMBER, "N", "Iceberg's format version, 2 or 3 (default 2)", .min = 2,
             .max = 3},
            {"stop", CLI_FLAG, .help = "Delete the table's Iceberg metadata, and publish it no more"},
            {0},
        },
    .operand = "NAME",
    .max_operands = 1,
    .run = run_publish,
};
