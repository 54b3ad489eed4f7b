/* TOP */
#ifndef NEEDLE_CATALOG_PART_H
#define NEEDLE_CATALOG_PART_H

#include "base/row_ranges.h"
#include "store/store.h"

#define NEEDLE__NULL_PARTITION INT64_MIN /* of rows whose time is null */

/* A Parquet file and its side object. Only its mask ever changes. */
typedef struct {
    int64_t id; /* given at its commit; rises with time */
    int64_t table_id;
    const char *name;  /* below the lake's store, without a suffix; it tells nothing of any key */
    int64_t partition; /* its first millisecond; 0 in a table that has one */
    int32_t level;
    /* The parts of one run and partition are disjoint, and in order of `place`. A run is named by a commit:
     * its own if this is left 0, or for a rewrite, that of its newest input. */
    uint64_t sorted_run;
    uint64_t run_position;
    uint64_t
        first_sorted_run; /* likewise, of its oldest input: its rows were committed from then up to `run` */
    uint64_t added_seq;
    int64_t added_ms;
    uint64_t rows;
    needle__identity identity;
    uint64_t sidecar_bytes;
    uint64_t sidecar_id;
    int64_t min_ms; /* rounded down; min_ms > max_ms if every time is null, or the table has none */
    int64_t max_ms;
    bool null_times;
    bool has_checksums; /* its file map has a checksum of every piece; false for the parts of release 0.1.0 */
    /* How many of the table's columns the file holds, and their highest field id; 0: not recorded. */
    uint32_t column_count;
    int32_t last_column_id;
    /* In the forms of lake/state/part_stats.h; opaque here. */
    needle__bytes first_key;
    needle__bytes last_key;
    needle__bytes packing_keys;
    needle__bytes spans;
    const needle__row_range *mask; /* hidden rows */
    size_t mask_count;
} needle__part;

/* Whether row ranges can be the mask of a part of `rows` rows: each has a row, they rise without overlap, and
 * all end within the part. */
static inline bool needle__part_mask_is_valid(const needle__row_range *mask, size_t count, uint64_t rows)
{
    uint64_t end = 0;
    for (size_t i = 0; i < count; i++) {
        if (mask[i].first < end || mask[i].first >= rows || mask[i].count == 0 ||
            mask[i].count > rows - mask[i].first)
            return false;
        end = mask[i].first + mask[i].count;
    }
    return true;
}

static inline uint64_t needle__part_visible_rows(const needle__part *part)
{
    uint64_t rows = part->rows;
    for (size_t i = 0; i < part->mask_count; i++)
        rows -= part->mask[i].count;
    return rows;
}

typedef struct {
    int64_t part;
    const needle__row_range *row_ranges; /* the whole new mask */
    size_t range_count;
    needle__bytes tenants; /* whose rows it newly hides, as `packing_keys` in any order; empty: any */
} needle__mask;

#endif
