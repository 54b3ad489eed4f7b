/* The catalog's record of a part. A part is one Parquet file of a managed table, together with its sidecar,
 * which is the index fragment of that file. */
#ifndef NEEDLE_CATALOG_PART_H
#define NEEDLE_CATALOG_PART_H

#include "base/row_ranges.h"
#include "store/store.h"

#define NEEDLE__NULL_PARTITION INT64_MIN /* the partition of rows whose time is null */

/* Once a part is committed, only its mask changes. The mask lists the rows that are hidden from readers. */
typedef struct {
    int64_t id; /* assigned by the commit that adds the part; later parts have higher ids */
    int64_t table_id;
    const char *name;  /* the path below the lake's store, without a suffix; it reveals no key */
    int64_t partition; /* the partition's start in ms since 1970; 0 in an unpartitioned table */
    int32_t level;
    /* The parts of one sorted run in one partition do not overlap in keys, and `run_position` puts them in
     * order. A sorted run is named by a commit's sequence number. A writer of new rows leaves 0 here, and the
     * part gets the number of its own commit. A rewritten part keeps the number of its newest input. */
    uint64_t sorted_run;
    uint64_t run_position;
    uint64_t
        /* The same for the oldest input: the part's rows were committed between `first_sorted_run` and
         * `sorted_run`, inclusive. */
        first_sorted_run;
    uint64_t added_seq;
    int64_t added_ms;
    uint64_t rows;
    needle__identity identity;
    uint64_t sidecar_bytes;
    uint64_t sidecar_id;
    /* The bounds of the time column, rounded down; min_ms > max_ms if every time is null or the table has no
     * time column. */
    int64_t min_ms;
    int64_t max_ms;
    bool null_times;
    /* Whether the file map has a checksum of every extent; false for the parts of release 0.1.0. */
    bool has_checksums;
    /* These say how many of the table's columns the file holds, and the highest id among those and
     * the sidecar's dimensions. Both are 0 if they were not recorded. */
    uint32_t column_count;
    int32_t last_column_id;
    /* The part stats, which the catalog does not interpret. lake/state/part_stats.h has their encoding. */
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
    const needle__row_range *row_ranges; /* the whole new mask, which includes the rows hidden before */
    size_t range_count;
    /* The packing keys whose rows are newly hidden, encoded like `packing_keys` but in any order; empty if
     * any key may be affected. */
    needle__bytes tenants;
} needle__mask;

#endif
