/* The Iceberg metadata document of a managed table: its schema, with the table's own field ids. */
#ifndef NEEDLE_LAKE_PUBLISH_SCHEMA_H
#define NEEDLE_LAKE_PUBLISH_SCHEMA_H

#include <jansson.h>

#include "catalog/table.h"

/* The document of a new table, without a schema. NULL when out of memory. */
json_t *needle__published_document(const char *location, const char *uuid, int format_version);

/* Makes the table's columns the current schema. `left_out` has a flag for each column. False when out of
 * memory. */
bool needle__published_set_schema(json_t *document, const needle__table_def *table, const bool *left_out);

#endif
