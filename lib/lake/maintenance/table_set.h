/* Finds the tables that a job of upkeep works on. */
#ifndef NEEDLE_LAKE_MAINTENANCE_TABLE_SET_H
#define NEEDLE_LAKE_MAINTENANCE_TABLE_SET_H

#include "lake/state/pin.h"

typedef struct {
    int64_t *ids; /* the caller frees the array, also after a failure */
    size_t count;
} needle__table_set;

/* Finds the table of this name, its table of dead letters, and the views of both. If `name` is NULL, it finds
 * every table. */
needle_status needle__table_set_find(needle_lake *lake, const char *name, needle__table_set *out,
                                     const needle__control *control, needle_error *err);

/* Pins a table's table of dead letters, or leaves *out empty if there is none. */
needle_status needle__table_set_pin_dead_letters(const needle__pinned *source,
                                                 const needle__part_filter *filter, needle__pinned *out,
                                                 const needle__control *control, needle_error *err);

#endif
