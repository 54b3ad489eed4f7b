/* Asks an Iceberg catalog for a table's current metadata, and for the store that may read the table's
 * files. */
#ifndef NEEDLE_SOURCE_ICEBERG_CATALOG_H
#define NEEDLE_SOURCE_ICEBERG_CATALOG_H

#include <needle/iceberg.h>

#include "base/control.h"
#include "source/formats/json.h"
#include "source/source.h"

typedef struct {
    json_t *metadata;
    char *label;                 /* what errors call it: its file, or the table's name */
    needle_iceberg_lease *lease; /* NULL unless the catalog is a REST one */
    needle__bookmark bookmark;
} needle__ice_catalog;

/* Copies the caller's size-versioned struct, and checks that its fields go together. Sets `catalog`. */
needle_status needle__ice_table_options(const needle_iceberg_table *given, needle_iceberg_table *out,
                                        needle_error *err);

bool needle__ice_is_rest(const needle_iceberg_table *table);

/* The service of AWS that a checked table's catalog is, or NULL. */
const char *needle__ice_aws_service(const needle_iceberg_table *table);

/* `table` has been checked. Release `out` after a failure too. */
needle_status needle__ice_catalog_load(const needle_iceberg_table *table, needle_store *store,
                                       const needle__control *control, needle__ice_catalog *out,
                                       needle_error *err);
void needle__ice_catalog_release(needle__ice_catalog *catalog);

/* Steps through the levels of a namespace: start with *rest at its text. False at the end. */
bool needle__ice_namespace_next(const char *whole, const char **rest, needle_text *level);

/* The two catalogs, as needle__ice_catalog_load() calls them. */
needle_status needle__ice_hadoop_load(const needle_iceberg_table *table, needle_store *store,
                                      const needle__control *control, needle__ice_catalog *out,
                                      needle_error *err);
needle_status needle__ice_lease_load(const needle_iceberg_table *table, needle_store *store,
                                     const needle__control *control, needle__ice_catalog *out,
                                     needle_error *err);

#endif
