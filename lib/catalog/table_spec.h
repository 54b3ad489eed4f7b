/* TOP */
#ifndef NEEDLE_CATALOG_TABLE_SPEC_H
#define NEEDLE_CATALOG_TABLE_SPEC_H

#include <jansson.h>

#include "catalog/table.h"

/* Turns a user's spec of a table into the stored one. */
needle_status needle__table_spec_complete(json_t *spec, needle_error *err);

/* The definition that a user's spec asks for, with id 0. */
needle_status needle__table_spec_define(const char *spec, needle__table_def **out, needle_error *err);

/* The definition after a user's changes. */
needle_status needle__table_spec_alter(const needle__table_def *table, const char *changes,
                                       needle__table_def **out, needle_error *err);

#endif
