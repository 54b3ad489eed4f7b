/* Reads from the catalog how one table has changed since a commit. */
#ifndef NEEDLE_LAKE_PUBLISH_CHANGES_H
#define NEEDLE_LAKE_PUBLISH_CHANGES_H

#include "catalog/follow.h"
#include "catalog/publications.h"
#include "lake/state/lake.h"

/* A part, as far as publishing needs it. */
typedef struct {
    int64_t id;
    const char *uri;
    uint64_t rows, size;
    int64_t min_ms, max_ms;
    bool null_times;
    bool is_old; /* release 0.1.0 wrote it */
    needle__row_ranges mask;
} needle__published_part;

typedef struct {
    needle__published_part *items;
    size_t count, capacity;
} needle__published_parts;

typedef struct {
    needle__catalog_point point;     /* that was reached */
    needle__published_parts changed; /* live, and added or masked; in order of id */
    needle__published_parts removed; /* only `id` and `uri` are set */
    bool altered;
} needle__table_changes;

/* From a point of {0}, every live part has changed. NEEDLE_ECONFLICT if the table's spec is no longer that of
 * `table`. Release `out` after a failure too. */
needle_status needle__table_changes_read(needle_lake *lake, needle__records r,
                                         const needle__publication *table, needle__catalog_point since,
                                         needle__table_changes *out, needle_error *err);
void needle__table_changes_release(needle__table_changes *changes);

#endif
