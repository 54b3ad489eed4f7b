/* The options that name an Iceberg table and its catalog. */
#ifndef NEEDLE_CLI_SUPPORT_ICEBERG_H
#define NEEDLE_CLI_SUPPORT_ICEBERG_H

#include <needle/iceberg.h>

#include "support/command.h"

/* clang-format off */
#define CLI_OPTIONS_ICEBERG \
    {"table", CLI_TEXT, "PATH", .help = "The table's folder or URI, or one of its metadata files"}, \
    {"catalog", CLI_TEXT, "KIND", \
     .help = \
         "hadoop, rest, glue, s3tables or nessie (default: rest with --rest-uri, otherwise hadoop)"}, \
    {"warehouse", CLI_TEXT, "W", \
     .help = "A Hadoop warehouse's folder, or a REST catalog's warehouse"}, \
    {"namespace", CLI_TEXT, "N", .help = "The table's namespace; dots separate its levels"}, \
    {"table-name", CLI_TEXT, "T", .help = "The table's name in that namespace"}, \
    {"rest-uri", CLI_TEXT, "U", .help = "The REST catalog, without /v1"}, \
    {"rest-token", CLI_TEXT, "X", .help = "A bearer token (or set NEEDLE_ICEBERG_TOKEN)"}, \
    {"rest-credential", CLI_TEXT, "ID:SECRET", \
     .help = "OAuth 2 client credentials (or set NEEDLE_ICEBERG_CREDENTIAL)"}, \
    {"oauth-uri", CLI_TEXT, "U", .help = "The token endpoint (default: the catalog's own)"}, \
    {"oauth-scope", CLI_TEXT, "S", .help = "The scope to ask for (default: catalog)"}, \
    {"oauth-audience", CLI_TEXT, "A", .help = "The audience to ask for"}, \
    {"oauth-resource", CLI_TEXT, "R", .help = "The resource to ask for"}, \
    {"rest-header", CLI_REPEATED, "NAME:VALUE", \
     .help = "A header for the catalog (or set NEEDLE_ICEBERG_HEADERS)"}, \
    {"sigv4-service", CLI_TEXT, "S", .help = "Sign requests with your AWS keys, for this service"}, \
    {"sigv4-region", CLI_TEXT, "R", \
     .help = "The catalog's AWS region (default: from its ARN or URI, or yours)"}
/* clang-format on */

/* Reads those options, and --branch, --tag and --snapshot-id. Returns an exit status. *out borrows from
 * `args`. */
int cli_iceberg_table(const cli_args *args, needle_iceberg_table *out);

/* Only the library knows which catalogs exist, so the options of any other catalog are left for it to judge.
 */
bool cli_iceberg_knows_catalog(const needle_iceberg_table *table);

#endif
