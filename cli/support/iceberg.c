#include "support/iceberg.h"

#include <string.h>

#include "support/console.h"

static bool is_catalog(const needle_iceberg_table *table, const char *kind)
{
    const char *implied = table->rest_uri ? "rest" : "hadoop";
    return strcmp(table->catalog ? table->catalog : implied, kind) == 0;
}

static bool is_on_aws(const needle_iceberg_table *table)
{
    return is_catalog(table, "glue") || is_catalog(table, "s3tables");
}

bool cli_iceberg_knows_catalog(const needle_iceberg_table *table)
{
    return is_on_aws(table) || is_catalog(table, "rest") || is_catalog(table, "nessie") ||
           is_catalog(table, "hadoop");
}

static int check_usage(const needle_iceberg_table *table)
{
    bool on_aws = is_on_aws(table), rest = !is_catalog(table, "hadoop");
    if (rest && !((table->rest_uri || on_aws) && table->table_namespace && table->table_name))
        return cli_usage("a REST catalog needs %s--namespace and --table-name", on_aws ? "" : "--rest-uri, ");
    if (!rest && !table->location && !(table->warehouse && table->table_name))
        return cli_usage("give --table, or --warehouse or --rest-uri with --namespace and --table-name");
    if (table->location &&
        (table->rest_uri || table->warehouse || table->table_namespace || table->table_name))
        return cli_usage("--table cannot go with --rest-uri, --warehouse, --namespace or --table-name");
    if ((table->branch != NULL) + (table->tag != NULL) + (table->snapshot_id != NULL) > 1)
        return cli_usage("give only one of --branch, --tag and --snapshot-id");
    return CLI_DONE;
}

int cli_iceberg_table(const cli_args *args, needle_iceberg_table *out)
{
    *out = (needle_iceberg_table){.struct_size = sizeof *out,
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
    return cli_iceberg_knows_catalog(out) ? check_usage(out) : CLI_DONE;
}
