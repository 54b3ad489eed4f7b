/* Turns a stored spec into a table's definition. Every rule about tables is checked here, so the rules hold
 * for a new table and after any change alike. */
#ifndef NEEDLE_CATALOG_TABLE_LOAD_H
#define NEEDLE_CATALOG_TABLE_LOAD_H

#include <jansson.h>

#include "catalog/table.h"

/* Gives the definition of a stored spec that has been parsed already. */
needle_status needle__table_load_parsed(int64_t id, json_t *spec, needle__table_def **out, needle_error *err);

/* Gives the definition of a spec as the catalog stores it. The caller releases *out. */
needle_status needle__table_load(int64_t id, const char *json, needle__table_def **out, needle_error *err);

#endif
