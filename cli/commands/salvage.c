/* needle salvage: replaces a lake's damaged parts by what can be proved right of them. */
#include <needle/upkeep.h>

#include "commands/commands.h"
#include "support/console.h"
#include "support/job.h"
#include "support/lake.h"
#include "support/report.h"

static void show_salvage(const cJSON *report)
{
    const cJSON *parts = cli_json_member(report, "parts");
    bool dry = cJSON_IsTrue(cli_json_member(report, "dry_run"));
    if (cJSON_GetArraySize(parts) == 0 && cJSON_IsTrue(cli_json_member(report, "ok"))) {
        cli_show_count("Checked ", report, "parts_checked", "part");
        cli_printf(": there is no damage, and nothing was changed.\n");
        return;
    }
    if (cJSON_GetArraySize(parts) > 0)
        cli_show_columns(parts, (const char *[]){"table", "part", "action", "rows_kept", "rows_lost"}, 5);
    cli_show_count(dry ? "Would keep " : "Kept ", report, "rows_kept", "row");
    cli_show_count(dry ? " and lose " : " and lost ", report, "rows_lost", "row");
    cli_printf(".\n");
}

static int salvage(const cli_args *args, needle_lake *lake)
{
    needle_job_options job = cli_job(args);
    needle_salvage_options options = {.struct_size = sizeof options,
                                      .table = cli_text(args, "table"),
                                      .part = cli_text(args, "part"),
                                      .hooks = job.hooks,
                                      .memory_bytes = job.memory_bytes,
                                      .threads = job.threads,
                                      .flags = (cli_given(args, "drop") ? NEEDLE_SALVAGE_DROP : 0) |
                                               (cli_given(args, "dry-run") ? NEEDLE_SALVAGE_DRY_RUN : 0)};
    needle_error err;
    char *report;
    if (needle_lake_salvage(lake, &options, &report, &err))
        return cli_fail(&err);
    return cli_show_pass(args, report, show_salvage);
}

static int run_salvage(const cli_args *args)
{
    if (cli_given(args, "drop") && !cli_given(args, "part"))
        return cli_usage("--drop needs --part");
    return cli_with_lake(args, salvage);
}

const cli_command cli_salvage_command = {
    .name = "salvage",
    .summary = "Replace a lake's damaged parts by the rows that are still right",
    .usage = "--lake L [--table NAME] [--part PART] [--dry-run] [OPTIONS]\n"
             "--lake L --part PART --drop",
    .description =
        "It checks every byte of the parts, rewrites each damaged one with the rows that pass their "
        "checksums, and gives the other rows up for good. A part of a view is computed again. If you "
        "have a copy of the damaged object, restore that instead.",
    .example = "needle salvage --lake lake/ --dry-run\n"
               "needle salvage --lake lake/ --table events",
    .options =
        (const cli_option[]){
            CLI_OPTION_LAKE,
            {"table", CLI_TEXT, "NAME", .help = "Only this table, with its views and dead letters"},
            {"part", CLI_TEXT, "PART", .help = "Only this part: its name, its id, or the path of its object"},
            {"drop", CLI_FLAG, .help = "If that part is damaged, give up all of its rows"},
            {"dry-run", CLI_FLAG, .help = "Show what would be lost, and change nothing"},
            CLI_OPTION_MEMORY,
            CLI_OPTION_THREADS,
            {0},
        },
    .run = run_salvage,
};
