/* needle stats: describes an index or a lake. */
#include <needle/upkeep.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "commands/commands.h"
#include "support/lake.h"
#include "support/open.h"
#include "support/report.h"

static int describe_index(const cli_args *args)
{
    needle_index *index;
    needle_error err;
    char *report;
    int opened = cli_open_index(args, &index);
    if (opened != CLI_DONE)
        return opened;
    needle_status status = needle_index_stats(index, &report, &err);
    needle_index_close(index);
    return cli_report(args, status, report, &err);
}

static void show_list(const cJSON *report, const char *name, const char *const *columns, size_t count)
{
    const cJSON *list = cli_json_member(report, name);
    if (cJSON_GetArraySize(list) == 0)
        return;
    cli_printf("\n%s:\n", name);
    cli_show_columns(list, columns, count);
}

/* The report's other figures are those of a handle that has only just been opened. */
static void show_lake(const cJSON *report)
{
    needle_text store = cli_json_text(cli_json_member(report, "store"));
    cli_show_count("The lake has had ", report, "head", "commit");
    cli_printf(", and keeps its data in ");
    cli_print_escaped(store.data, store.size);
    cli_printf("\n");
    show_list(report, "tables", (const char *[]){"name", "parts", "rows", "bytes"}, 4);
    show_list(report, "cursors", (const char *[]){"name", "seq", "lag"}, 3);
    cli_printf("\n");
    cli_show_fields(cli_json_member(report, "upkeep"));
}

static int describe_lake(const cli_args *args, needle_lake *lake)
{
    needle_error err;
    char *stats = NULL, *backlog = NULL, *both = NULL;
    int status;
    if (needle_lake_stats(lake, 0, &stats, &err) || needle_lake_backlog(lake, 0, &backlog, &err))
        status = cli_fail(&err);
    else if (asprintf(&both, "%.*s,\"upkeep\":%s}", (int)strlen(stats) - 1, stats, backlog) < 0)
        status = cli_out_of_memory();
    else {
        status = cli_show(args, both, show_lake);
        free(both);
    }
    needle_free(backlog);
    needle_free(stats);
    return status;
}

static int run_stats(const cli_args *args)
{
    bool lake;
    int status = cli_choose_lake(args, &lake);
    if (status != CLI_DONE)
        return status;
    return lake ? cli_with_lake(args, describe_lake) : describe_index(args);
}

const cli_command cli_stats_command = {
    .name = "stats",
    .summary = "Show an index's size and settings, or a lake's tables and pending upkeep",
    .usage = "--index ROOT\n"
             "--lake L",
    .description = "Reads no Parquet file.",
    .example = "needle stats --index idx/ --json\n"
               "needle stats --lake lake/",
    .options = (const cli_option[]){CLI_OPTIONS_INDEX_OR_LAKE, {0}},
    .run = run_stats,
};
