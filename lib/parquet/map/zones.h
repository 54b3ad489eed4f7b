/* The time bounds inside a file. A zone is a fixed number of consecutive rows, and a file map may end with
 * the earliest and latest time of each zone:
 *
 *     rows in a zone (u32) | zones (u32) | min_ms and max_ms of each (i64) | a bit for each that has a null
 *
 * The columns of a file break their pages at different rows, and some writers put a whole row group in one
 * page. So zones do not follow any column's pages. A zone is smaller than the usual page of every column. */
#ifndef NEEDLE_PARQUET_MAP_ZONES_H
#define NEEDLE_PARQUET_MAP_ZONES_H

#include "base/buf.h"

enum { NEEDLE__ZONE_ROWS = 1024 };

/* The earliest and latest time of some rows in milliseconds, rounded down, and whether any row has no
 * time. */
typedef struct {
    int64_t min_ms;
    int64_t max_ms;
    bool nulls;
} needle__time_bounds;

#define NEEDLE__NO_TIMES ((needle__time_bounds){INT64_MAX, INT64_MIN, false})

typedef struct {
    uint64_t zone_rows; /* 0 if the map has no zones */
    const uint8_t *bounds;
    const uint8_t *nulls;
} needle__zones;

/* Finds the zones in the map of a file that has `rows` rows. */
needle_status needle__zones_find(needle__bytes map, uint64_t rows, needle__zones *out, needle_error *err);

static inline needle__time_bounds needle__zone_bounds(const needle__zones *zones, uint64_t zone)
{
    const uint8_t *stored = zones->bounds + zone * 2 * sizeof(int64_t);
    return (needle__time_bounds){(int64_t)needle__load64(stored),
                                 (int64_t)needle__load64(stored + sizeof(int64_t)),
                                 zones->nulls[zone / 8] >> zone % 8 & 1};
}

/* Appends a copy of `map` that has `count` zones of NEEDLE__ZONE_ROWS rows. */
needle_status needle__zones_attach(needle__bytes map, const needle__time_bounds *zones, size_t count,
                                   needle__buf *out, needle_error *err);

#endif
