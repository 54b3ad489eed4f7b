/* The commands that rewrite: compact, for an index's fragments or a lake's parts, and materialize. */
#include <needle/upkeep.h>

#include "commands/commands.h"
#include "support/console.h"
#include "support/job.h"
#include "support/lake.h"
#include "support/report.h"

static void show_compact(const cJSON *report)
{
    if (cJSON_IsString(cli_json_member(report, "fragment"))) {
        needle_text fragment = cli_json_text(cli_json_member(report, "fragment"));
        cli_show_count("Merged ", report, "fragments_merged", "fragment");
        cli_printf(" into ");
        cli_print_escaped(fragment.data, fragment.size);
        cli_printf(" in %s s.\n", cli_json_text(cli_json_member(report, "seconds")).data);
    } else if (cJSON_IsTrue(cli_json_member(report, "changed"))) {
        cli_printf("There is nothing to merge. Removed the replaced fragments, which may have held forgotten "
                   "keys.\n");
    } else {
        cli_printf("There is nothing to merge.\n");
    }
    cli_show_totals(report);
}

static int compact_index(const cli_args *args)
{
    needle_job_options job = cli_job(args);
    needle_error err;
    char *report;
    if (needle_index_compact(cli_text(args, "index"), &job, &report, &err))
        return cli_fail(&err);
    int status = cli_show(args, report, show_compact);
    needle_free(report);
    return status;
}

static void show_merges(const cJSON *report)
{
    if (cli_json_count(report, "commits") == 0) {
        cli_printf("No parts were merged.\n");
        return;
    }
    cli_show_count("Replaced ", report, "parts_read", "part");
    cli_show_count(" by ", report, "parts_written", "part");
    cli_show_count(" of ", report, "rows_written", "row");
    cli_printf(" in %s s.\n", cli_json_text(cli_json_member(report, "seconds")).data);
}

static int compact_lake(const cli_args *args, needle_lake *lake)
{
    needle_job_options job = cli_job(args);
    needle_compact_options options = {.struct_size = sizeof options,
                                      .table = cli_text(args, "table"),
                                      .hooks = job.hooks,
                                      .memory_bytes = job.memory_bytes,
                                      .threads = job.threads,
                                      .flags = cli_given(args, "final") ? NEEDLE_COMPACT_FINAL : 0};
    needle_error err;
    char *report;
    if (needle_lake_compact(lake, &options, &report, &err))
        return cli_fail(&err);
    return cli_show_pass(args, report, show_merges);
}

static int run_compact(const cli_args *args)
{
    bool lake;
    int status = cli_choose_lake(args, &lake);
    if (status != CLI_DONE)
        return status;
    if (cli_given(args, lake ? "fragment" : "final"))
        return cli_usage("%s", lake ? "--fragment goes with --index" : "--final goes with --lake");
    return lake ? cli_with_lake(args, compact_lake) : compact_index(args);
}

const cli_command cli_compact_command = {
    .name = "compact",
    .summary = "Merge an index's fragments, or a lake's parts",
    .usage = "--index ROOT [OPTIONS]\n"
             "--lake L [--table NAME] [--final] [OPTIONS]",
    .description = "Each build by 'needle index' that finds new files adds a fragment, and a lookup searches "
                   "them all. The replaced fragments stay for one more generation, for running readers.\n"
                   "In a lake it applies retention, merges small parts, and rewrites those that hold "
                   "erased rows or a dropped column, or lack checksums. A damaged part is named and left "
                   "alone, and the exit status is 1.",
    .example = "needle compact --index idx/\n"
               "needle compact --lake lake/ --table events --final",
    .options =
        (const cli_option[]){
            CLI_OPTIONS_INDEX_OR_LAKE,
            {"table", CLI_TEXT, "NAME", .help = "Only this table of the lake"},
            {"final", CLI_FLAG, .help = "Leave each partition as a single run, cold or not"},
            CLI_OPTION_FRAGMENT,
            CLI_OPTION_MEMORY,
            CLI_OPTION_THREADS,
            {0},
        },
    .run = run_compact,
};

static void show_materialized(const cJSON *report)
{
    if (cli_json_count(report, "commits") == 0) {
        cli_printf("No view was brought further.\n");
        return;
    }
    cli_show_count("Computed ", report, "rows_written", "row");
    cli_show_count(" from ", report, "rows_read", "source row");
    cli_printf(" in %s s.\n", cli_json_text(cli_json_member(report, "seconds")).data);
}

static int materialize(const cli_args *args, needle_lake *lake)
{
    needle_job_options job = cli_job(args);
    needle_materialize_options options = {.struct_size = sizeof options,
                                          .table = cli_text(args, "table"),
                                          .hooks = job.hooks,
                                          .memory_bytes = job.memory_bytes,
                                          .threads = job.threads};
    needle_error err;
    char *report;
    if (needle_lake_materialize(lake, &options, &report, &err))
        return cli_fail(&err);
    return cli_show_pass(args, report, show_materialized);
}

static int run_materialize(const cli_args *args)
{
    return cli_with_lake(args, materialize);
}

const cli_command cli_materialize_command = {
    .name = "materialize",
    .summary = "Bring a lake's materialized views up to date",
    .usage = "--lake L [--table NAME] [OPTIONS]",
    .description = "A view is declared with 'needle table create --file'. Reading one computes whatever it "
                   "lacks from its source, so this changes no answer: it makes reads cheaper.",
    .example = "needle materialize --lake lake/",
    .options =
        (const cli_option[]){
            CLI_OPTION_LAKE,
            {"table", CLI_TEXT, "NAME", .help = "Only this view, or the views of this table"},
            CLI_OPTION_MEMORY,
            CLI_OPTION_THREADS,
            {0},
        },
    .run = run_materialize,
};
