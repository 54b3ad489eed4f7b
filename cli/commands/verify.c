/* needle verify: checks an index against its files, or the parts of a lake. Findings make it fail. */
#include <needle/upkeep.h>

#include "commands/commands.h"
#include "support/lake.h"
#include "support/open.h"
#include "support/report.h"

static void print_member(const cJSON *object, const char *name, void (*print)(const char *, size_t))
{
    needle_text text = cli_json_text(cli_json_member(object, name));
    print(text.data, text.size);
}

static void show_findings(const cJSON *report, const cJSON *problems)
{
    for (const cJSON *problem = problems; problem; problem = problem->next) {
        print_member(problem, "error", cli_print_escaped);
        cli_printf(": ");
        print_member(problem, "message", cli_print_escaped);
        cli_printf("\n");
    }
    if (cli_json_member(report, "parts_checked"))
        cli_show_count("Checked ", report, "parts_checked", "part");
    else
        cli_show_count("Checked ", report, "files_checked", "file");
    if (cli_json_count(report, "rows_sampled"))
        cli_show_count(" and ", report, "rows_sampled", "sampled row");
    cli_printf(problems ? ".\n" : ": all is in order.\n");
}

/* As JSON, a failed check is one object: the report, with the `error` and `message` of its first problem. */
static int report_findings(const cli_args *args, const char *text, const cJSON *report)
{
    const cJSON *problems = cli_json_member(report, "problems");
    const cJSON *first = cJSON_GetArrayItem(problems, 0);
    if (!args->json) {
        show_findings(report, first);
    } else if (first) {
        cli_printf("{\"error\":");
        print_member(first, "error", cli_print_json_string);
        cli_printf(",\"message\":");
        print_member(first, "message", cli_print_json_string);
        cli_printf(",%s\n", text + 1);
    } else {
        cli_printf("%s\n", text);
    }
    if (!first)
        return CLI_DONE;

    int count = cJSON_GetArraySize(problems);
    cli_complain("found %d problem%s: %s [%s]", count, count == 1 ? "" : "s, the first being",
                 cli_json_text(cli_json_member(first, "message")).data,
                 cli_json_text(cli_json_member(first, "error")).data);
    return CLI_ERROR;
}

/* Frees the report. */
static int conclude(const cli_args *args, needle_status st, char *text, const needle_error *err)
{
    if (st != NEEDLE_OK)
        return cli_fail(err);
    cJSON *report = cli_json_parse(text);
    int status = report ? report_findings(args, text, report) : cli_out_of_memory();
    cJSON_Delete(report);
    needle_free(text);
    return status;
}

static uint32_t flags_of(const cli_args *args)
{
    return cli_given(args, "deep") ? NEEDLE_VERIFY_DEEP : 0;
}

static int verify_index(const cli_args *args)
{
    needle_index *index;
    needle_error err;
    char *text;
    int opened = cli_open_index(args, &index);
    if (opened != CLI_DONE)
        return opened;
    needle_status st = needle_index_verify(index, flags_of(args), cli_hooks(), &text, &err);
    needle_index_close(index);
    return conclude(args, st, text, &err);
}

static int verify_lake(const cli_args *args, needle_lake *lake)
{
    needle_error err;
    char *text;
    needle_status st = needle_lake_verify(lake, flags_of(args), cli_hooks(), &text, &err);
    return conclude(args, st, text, &err);
}

static int run_verify(const cli_args *args)
{
    bool lake;
    int status = cli_choose_lake(args, &lake);
    if (status != CLI_DONE)
        return status;
    return lake ? cli_with_lake(args, verify_lake) : verify_index(args);
}

const cli_command cli_verify_command = {
    .name = "verify",
    .summary = "Check an index against its Parquet files, or a lake's parts",
    .usage = "--index ROOT [--deep]\n"
             "--lake L [--deep]",
    .description = "Compares each file's size and time or tag with those that were indexed, and exits with 1 "
                   "if any is stale. 'needle index' brings stale files up to date.\n"
                   "In a lake it names every object of a live part that is missing or has another size, and "
                   "then exits with 1. 'needle salvage' replaces such parts.",
    .example = "needle verify --index idx/ --deep\n"
               "needle verify --lake lake/ --deep",
    .options =
        (const cli_option[]){
            CLI_OPTIONS_INDEX_OR_LAKE,
            {"deep", CLI_FLAG, .help = "Also read every byte, and check it against its checksum"},
            {0},
        },
    .run = run_verify,
};
