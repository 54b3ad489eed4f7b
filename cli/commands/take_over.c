/* The command that makes a catalog the owner of a store. */
#include "commands/commands.h"
#include "support/lake.h"
#include "support/report.h"

static int run_take_over(const cli_args *args)
{
    needle_error err;
    char *report;
    needle_take_over_options options = {
        .struct_size = sizeof options,
        .flags = cli_given(args, "allow-missing") ? NEEDLE_TAKE_OVER_ALLOW_MISSING : 0};
    needle_status st =
        needle_lake_take_over(cli_text(args, "lake"), cli_text(args, "store"), &options, &report, &err);
    return cli_report(args, st, report, &err);
}

const cli_command cli_take_over_command = {
    .name = "take-over",
    .summary = "Make a copied or restored catalog the owner of its store, or follow a moved store",
    .usage = "--lake L [--store URI]",
    .description = "Only the catalog that owns a store may write or delete. After this, every other copy of "
                   "the catalog can only read, and the rows that only those copies know are given up.",
    .example = "needle take-over --lake restored/\n"
               "needle take-over --lake lake/ --store s3://new-bucket/events",
    .options =
        (const cli_option[]){
            CLI_OPTION_LAKE,
            {"store", CLI_TEXT, "URI", .help = "Where the store has been moved or copied to"},
            {"allow-missing", CLI_FLAG,
             .help = "Go ahead though the store lacks some of the catalog's parts"},
            {0},
        },
    .run = run_take_over,
};
