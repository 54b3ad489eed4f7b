/* TOP */
#ifndef NEEDLE_CATALOG_TABLE_LOAD_H
#define NEEDLE_CATALOG_TABLE_LOAD_H

#include <jansson.h>

#include "catalog/table.h"

/* The definition of a stored spec. */
needle_status needle__table_load_parsed(int64_t id, json_t *spec, needle__table_def **out, needle_error *err);

/* Parses what the catalog stores. The caller releases *out. */
needle_status needle__table_load(int64_t id, const char *json, needle__table_def **out, needle_error *err);

#endif
