/* TOP */
#ifndef NEEDLE_CATALOG_VIEW_SPEC_H
#define NEEDLE_CATALOG_VIEW_SPEC_H

#include <jansson.h>

#include "catalog/table.h"

/* The definition that a user's spec asks for, with id 0. */
needle_status needle__view_spec_define(json_t *spec, const needle__table_def *source, needle__table_def **out,
                                       needle_error *err);

/* The same for a spec that declares `view` again, so with the names that the source's columns had then. */
needle_status needle__view_spec_redeclare(json_t *spec, const needle__table_def *view,
                                          const needle__table_def *source, needle__table_def **out,
                                          needle_error *err);

/* needle__table_spec_alter() for a view. */
needle_status needle__view_spec_alter(const needle__table_def *view, const needle__table_def *source,
                                      const char *changes, needle__table_def **out, needle_error *err);

#endif
