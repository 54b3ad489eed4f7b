/* TOP */
#ifndef NEEDLE_LAKE_MAINTENANCE_TABLE_SET_H
#define NEEDLE_LAKE_MAINTENANCE_TABLE_SET_H

#include "lake/state/pin.h"

typedef struct {
    int64_t *ids; /* the caller frees it, also after a failure */
    size_t count;
} needle__table_set;

/* The table of this name, its dead letters and their views, or with NULL every table. */
needle_status needle__table_set_find(needle_lake *lake, const char *name, needle__table_set *out,
                                     const needle__control *control, needle_error *err);

/* Pins the dead letters of a table, or leaves *out empty if it has none. */
needle_status needle__table_set_pin_dead_letters(const needle__pinned *source,
                                                 const needle__part_filter *filter, needle__pinned *out,
                                                 const needle__control *control, needle_error *err);

#endif
