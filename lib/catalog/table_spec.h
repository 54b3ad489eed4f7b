/* Turns what a user writes, for a new table or a change to a table, into the spec that the catalog stores.
 * The stored spec has every default, the field ids and a version. table_load.c checks the result. */
#ifndef NEEDLE_CATALOG_TABLE_SPEC_H
#define NEEDLE_CATALOG_TABLE_SPEC_H

#include <jansson.h>

#include "catalog/table.h"

/* Adds the defaults, field ids and version to a user's spec of a table. */
needle_status needle__table_spec_complete(json_t *spec, needle_error *err);

/* Gives the definition that a user's spec asks for. Its id is 0. */
needle_status needle__table_spec_define(const char *spec, needle__table_def **out, needle_error *err);

/* Gives a table's definition after a user's changes. */
needle_status needle__table_spec_alter(const needle__table_def *table, const char *changes,
                                       needle__table_def **out, needle_error *err);

#endif
