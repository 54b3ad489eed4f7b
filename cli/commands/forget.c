/* needle forget: hides keys, and says where their rows remain. */
#include "commands/commands.h"
#include "support/console.h"
#include "support/job.h"
#include "support/keys.h"
#include "support/report.h"

static void show_forget(const cJSON *report)
{
    cli_show_count("Forgot ", report, "keys", "key");
    cli_show_count(" and hid ", report, "rows_hidden", "row");
    cli_printf(". The Parquet files are unchanged.\n");

    const cJSON *files = cli_json_member(report, "files_holding_key");
    if (files)
        cli_printf(files->child ? "These files still hold the rows:\n"
                                : "No indexed file holds such rows.\n");
    for (const cJSON *file = files ? files->child : NULL; file; file = file->next) {
        needle_text path = cli_json_text(file);
        cli_printf("  ");
        cli_print_escaped(path.data, path.size);
        cli_printf("\n");
    }
}

static int warn_of_remaining_rows(const char *report)
{
    cJSON *root = cli_json_parse(report);
    if (!root)
        return cli_out_of_memory();
    int files = cJSON_GetArraySize(cli_json_member(root, "files_holding_key"));
    if (files > 0)
        cli_warn("the forgotten rows are still in %d Parquet file%s, which other programs can read", files,
                 files == 1 ? "" : "s");
    cJSON_Delete(root);
    return CLI_DONE;
}

static int forget_keys(const cli_args *args, const cli_keys *keys)
{
    uint32_t flags = cli_given(args, "check") ? NEEDLE_FORGET_CHECK : 0;
    needle_job_options job = cli_job(args);
    needle_error err;
    char *report;
    if (needle_index_forget(cli_text(args, "index"), keys->items, keys->count, flags, &job, &report, &err))
        return cli_fail(&err);
    int status = cli_show(args, report, show_forget);
    if (status == CLI_DONE)
        status = warn_of_remaining_rows(report);
    needle_free(report);
    return status;
}

static int run_forget(const cli_args *args)
{
    cli_keys keys;
    int status = cli_keys_gather(args, cli_values(args, "key"), "--key", &keys);
    if (status == CLI_DONE)
        status = forget_keys(args, &keys);
    cli_keys_release(&keys);
    return status;
}

const cli_command cli_forget_command = {
    .name = "forget",
    .summary = "Hide a key from every reader of an index, for good",
    .usage = "--index ROOT --key K [--check]\n"
             "--index ROOT --keys-file F [--check]",
    .description = "The key leaves lookups, dimensions and covering values, and stays out through later "
                   "indexing and compaction. This cannot be undone.\n\n"
                   "The Parquet files are unchanged: the rows are still in them, and any other program can "
                   "read them. To destroy the rows, rewrite the files that --check lists.",
    .example = "needle forget --index idx/ --key user_00000042 --check",
    .options =
        (const cli_option[]){
            CLI_OPTION_INDEX,
            {"key", CLI_REPEATED, "K", "The key to forget", .may_be_empty = true},
            CLI_OPTION_KEYS_FILE,
            {"check", CLI_FLAG, .help = "After forgetting, list the Parquet files that still hold the rows"},
            {0},
        },
    .run = run_forget,
};
