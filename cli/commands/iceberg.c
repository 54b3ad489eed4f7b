/* needle iceberg-index: builds the index of an Iceberg table, or brings it up to date. */
#include <needle/iceberg.h>

#include "commands/commands.h"
#include "support/console.h"
#include "support/follow.h"
#include "support/iceberg.h"
#include "support/job.h"
#include "support/report.h"

static int run(const cli_args *args)
{
    needle_iceberg_table table;
    int status = cli_iceberg_table(args, &table);
    if (status == CLI_DONE && cli_iceberg_knows_catalog(&table))
        status = cli_require_at_first_build(args, "key-column");
    if (status != CLI_DONE)
        return status;

    needle_index_spec spec = cli_spec(args);
    if (cli_given(args, "follow"))
        return cli_follow(args, (needle_follow_options){.table = &table, .spec = &spec});
    needle_job_options job = cli_job(args);
    needle_error err;
    char *report;
    if (needle_iceberg_index(cli_text(args, "index"), &table, &spec, &job, &report, &err) != NEEDLE_OK)
        return cli_fail(&err);
    status = cli_show(args, report, cli_show_build);
    needle_free(report);
    return status;
}

const cli_command cli_iceberg_index_command = {
    .name = "iceberg-index",
    .summary = "Index an Iceberg table, or follow it to its newest snapshot",
    .usage = "--index ROOT --key-column C --table PATH [--catalog hadoop] [OPTIONS]\n"
             "--index ROOT --key-column C --catalog rest --rest-uri U --namespace N --table-name T",
    .description =
        "Each build scans the data files that are new, drops those that are gone, and hides deleted "
        "rows. Lookups answer as of that snapshot, with the table's current schema. After any "
        "error the index stays as it was. The table is only read.",
    .example = "needle iceberg-index --index idx/ --key-column user_id --table warehouse/db/events\n"
               "needle iceberg-index --index idx/ --catalog rest --rest-uri http://localhost:8181 "
               "--namespace db --table-name events",
    .options =
        (const cli_option[]){
            CLI_OPTION_INDEX,
            CLI_OPTIONS_ICEBERG,
            {"branch", CLI_TEXT, "NAME", .help = "Index this branch instead of the current snapshot"},
            {"tag", CLI_TEXT, "NAME", .help = "Index this tag"},
            {"snapshot-id", CLI_TEXT, "ID", .help = "Index this snapshot"},
            CLI_OPTIONS_SPEC,
            CLI_OPTION_FOLLOW,
            CLI_OPTION_MEMORY,
            CLI_OPTION_THREADS,
            CLI_OPTION_FRAGMENT,
            {0},
        },
    .run = run,
};
