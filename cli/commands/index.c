/* needle index: builds an index, or brings it up to date. */
#include "commands/commands.h"
#include "support/console.h"
#include "support/follow.h"
#include "support/job.h"
#include "support/report.h"

static int run_index(const cli_args *args)
{
    int status = cli_require_at_first_build(args, "data");
    if (status == CLI_DONE)
        status = cli_require_at_first_build(args, "key-column");
    if (status != CLI_DONE)
        return status;

    cli_list data = cli_values(args, "data");
    needle_index_spec spec = cli_plain_spec(args);
    if (cli_given(args, "follow"))
        return cli_follow(
            args, (needle_follow_options){.data = data.items, .data_count = data.count, .spec = &spec});
    if (cli_given(args, "settle"))
        return cli_usage("--settle needs --follow");
    needle_job_options job = cli_job(args);
    needle_error err;
    char *report;
    if (needle_index_build(cli_text(args, "index"), data.items, data.count, &spec, &job, &report, &err))
        return cli_fail(&err);
    status = cli_show(args, report, cli_show_build);
    needle_free(report);
    return status;
}

const cli_command cli_index_command = {
    .name = "index",
    .summary = "Index Parquet files by key, or bring an index up to date",
    .usage = "--data DIR|URI|GLOB... --index ROOT --key-column C[,C] [OPTIONS]\n"
             "--index ROOT [--follow [SECONDS]]",
    .description = "The Parquet files are only read. A later build scans new and changed files, drops those "
                   "that are gone, and remembers the data and settings of the first. Readers see the old "
                   "index or the new one, never a mix.",
    .example =
        "needle index --data lake/ --index idx/ --key-column user_id\n"
        "needle index --data 's3://logs/2024/*' --index idx/ --key-column user_id --covering 'sum(ms)'",
    .options =
        (const cli_option[]){
            {"data", CLI_SEVERAL, "DIR|URI|GLOB",
             .help = "Folders, files or patterns to index, or one Delta or Iceberg table"},
            CLI_OPTION_INDEX,
            CLI_OPTIONS_SPEC,
            CLI_OPTIONS_PLAIN_FILES,
            CLI_OPTION_FOLLOW,
            {"settle", CLI_TEXT, "SECONDS",
             .help = "With --follow: publish plain files once they stay as they are this long (default 2)"},
            CLI_OPTION_MEMORY,
            CLI_OPTION_THREADS,
            CLI_OPTION_FRAGMENT,
            {0},
        },
    .run = run_index,
};
