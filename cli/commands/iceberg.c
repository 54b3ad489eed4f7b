/* needle iceberg-index: builds the index of an Iceberg table, or brings it up to date. */
#include <string.h>

#include <needle/iceberg.h>

#include "commands/commands.h"
#include "support/console.h"
#include "support/follow.h"
#include "support/job.h"
#include "support/report.h"

/* Only the library knows which catalogs exist, so an unknown one is left to it. */
static int check_usage(const cli_args *args, const needle_iceberg_table *table)
{
    const char *implied = table->rest_uri ? "rest" : "hadoop";
    const char *catalog = table->catalog ? table->catalog : implied;
    bool on_aws = strcmp(catalog, "glue") == 0 || strcmp(catalog, "s3tables") == 0;
    bool rest = on_aws || strcmp(catalog, "rest") == 0 || strcmp(catalog, "nessie") == 0;
    if (!rest && strcmp(catalog, "hadoop") != 0)
        return CLI_DONE;
    if (rest && !((table->rest_uri || on_aws) && table->table_namespace && table->table_name))
        return cli_usage("a REST catalog needs %s--namespace and --table-name", on_aws ? "" : "--rest-uri, ");
    if (!rest && !table->location && !(table->warehouse && table->table_name))
        return cli_usage("give --table, or --warehouse or --rest-uri with --namespace and --table-name");
    if (table->location &&
        (table->rest_uri || table->warehouse || table->table_namespace || table->table_name))
        return cli_usage("--table cannot go with --rest-uri, --warehouse, --namespace or --table-name");
    if ((table->branch != NULL) + (table->tag != NULL) + (table->snapshot_id != NULL) > 1)
        return cli_usage("give only one of --branch, --tag and --snapshot-id");
    return cli_require_at_first_build(args, "key-column");
}

static int run(const cli_args *args)
{
    needle_iceberg_table table = {.struct_size = sizeof table,
                                  .catalog = cli_text(args, "catalog"),
                                  .location = cli_text(args, "table"),
                                  .warehouse = cli_text(args, "warehouse"),
                                  .table_namespace = cli_text(args, "namespace"),
                                  .table_name = cli_text(args, "table-name"),
                                  .rest_uri = cli_text(args, "rest-uri"),
                                  .token = cli_text(args, "rest-token"),
                                  .credential = cli_text(args, "rest-credential"),
                                  .oauth_uri = cli_text(args, "oauth-uri"),
                                  .oauth_scope = cli_text(args, "oauth-scope"),
                                  .oauth_audience = cli_text(args, "oauth-audience"),
                                  .oauth_resource = cli_text(args, "oauth-resource"),
                                  .headers = cli_values(args, "rest-header").items,
                                  .header_count = cli_values(args, "rest-header").count,
                                  .sigv4_service = cli_text(args, "sigv4-service"),
                                  .sigv4_region = cli_text(args, "sigv4-region"),
                                  .branch = cli_text(args, "branch"),
                                  .tag = cli_text(args, "tag"),
                                  .snapshot_id = cli_text(args, "snapshot-id")};
    int status = check_usage(args, &table);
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
            {"table", CLI_TEXT, "PATH", .help = "The table's folder or URI, or one of its metadata files"},
            {"catalog", CLI_TEXT, "KIND",
             .help =
                 "hadoop, rest, glue, s3tables or nessie (default: rest with --rest-uri, otherwise hadoop)"},
            {"warehouse", CLI_TEXT, "W",
             .help = "A Hadoop warehouse's folder, or a REST catalog's warehouse"},
            {"namespace", CLI_TEXT, "N", .help = "The table's namespace; dots separate its levels"},
            {"table-name", CLI_TEXT, "T", .help = "The table's name in that namespace"},
            {"rest-uri", CLI_TEXT, "U", .help = "The REST catalog, without /v1"},
            {"rest-token", CLI_TEXT, "X", .help = "A bearer token (or set NEEDLE_ICEBERG_TOKEN)"},
            {"rest-credential", CLI_TEXT, "ID:SECRET",
             .help = "OAuth 2 client credentials (or set NEEDLE_ICEBERG_CREDENTIAL)"},
            {"oauth-uri", CLI_TEXT, "U", .help = "The token endpoint (default: the catalog's own)"},
            {"oauth-scope", CLI_TEXT, "S", .help = "The scope to ask for (default: catalog)"},
            {"oauth-audience", CLI_TEXT, "A", .help = "The audience to ask for"},
            {"oauth-resource", CLI_TEXT, "R", .help = "The resource to ask for"},
            {"rest-header", CLI_REPEATED, "NAME:VALUE",
             .help = "A header for the catalog (or set NEEDLE_ICEBERG_HEADERS)"},
            {"sigv4-service", CLI_TEXT, "S", .help = "Sign requests with your AWS keys, for this service"},
            {"sigv4-region", CLI_TEXT, "R",
             .help = "The catalog's AWS region (default: from its ARN or URI, or yours)"},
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
