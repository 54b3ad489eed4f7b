/* Turns what a user writes for a view into the spec that the catalog stores. The view's columns and keys are
 * inferred, and are completed like any table's. The members that define the view are then added. */
#ifndef NEEDLE_CATALOG_VIEW_SPEC_H
#define NEEDLE_CATALOG_VIEW_SPEC_H

#include <jansson.h>

#include "catalog/table.h"

/* Gives the definition that a user's spec asks for. Its id is 0. */
needle_status needle__view_spec_define(json_t *spec, const needle__table_def *source, needle__table_def **out,
                                       needle_error *err);

/* Gives the definition of a spec that declares the existing `view` again. The spec uses the names that the
 * source's columns had when the view was created. */
needle_status needle__view_spec_redeclare(json_t *spec, const needle__table_def *view,
                                          const needle__table_def *source, needle__table_def **out,
                                          needle_error *err);

/* Does for a view what needle__table_spec_alter() does for a table. */
needle_status needle__view_spec_alter(const needle__table_def *view, const needle__table_def *source,
                                      const char *changes, needle__table_def **out, needle_error *err);

#endif
