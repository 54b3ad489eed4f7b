/* One published state of an index, as lookups see it. It never changes, and any thread may use it. */
#ifndef NEEDLE_INDEX_READ_SNAPSHOT_H
#define NEEDLE_INDEX_READ_SNAPSHOT_H

#include <needle/index.h>

#include "base/row_ranges.h"
#include "column/column.h"
#include "column/key.h"
#include "index/format/object.h"
#include "parquet/map/mapped_file.h"
#include "store/cache/block_cache.h"

typedef struct needle__snapshot needle__snapshot;

typedef struct {
    const char *name;
    needle__path path;
    bool sorted;
} needle__dimension;

/* The value of a top-level column in all rows of a file, as a Hive folder gives it. It outranks the file's
 * own. */
typedef struct {
    size_t column;    /* its position in the table's schema */
    needle_text text; /* `data` is NULL for a null */
} needle__constant;

/* Paths lead into `schema`. */
typedef struct {
    const needle__field *schema; /* every file's columns, then those of Hive folders; all nullable */
    needle__match match;         /* how a file's fields pair with it */
    const needle__path *keys;
    size_t key_count;
    const needle__path *time; /* NULL: none */
    int64_t time_unit_ns;     /* 0: as needle__time_unit_ns() says */
    const needle__dimension *dimensions;
    size_t dimension_count;
    const char *as_of;              /* a JSON value */
    const char *access_advice;      /* NULL, or what to add when a store denies a data file */
    const needle__constant *tenant; /* NULL, or a value that every row found has, which need not be read */
    const struct needle__table_def
        *computed;  /* NULL, or the managed table that computes some of the columns */
    bool recompute; /* materialized columns, even where a file has them */
} needle__table;

/* The visible rows of one key in one file: at least one. */
typedef struct {
    needle__mapped_file file;
    const needle__object *map_source; /* holds the file's map, so confirm it after a read; NULL for a copy */
    const needle__constant *constants;
    size_t constant_count;
    const needle__row_range *row_ranges;
    size_t range_count;
    uint64_t rows;
    /* Bounds on the rows' times in milliseconds, rounded down: the key's own if it has covering values,
     * otherwise the file's. min_ms > max_ms if every time is null. */
    int64_t min_ms;
    int64_t max_ms;
    bool null_times;      /* some row may have no time */
    const void *covering; /* for needle__snapshot_covering() */
} needle__hit;

typedef struct {
    needle__hit *items; /* by file path */
    size_t count;
} needle__hits;

/* A reference to the handle's current state. It keeps the store and the cache alive too. */
needle__snapshot *needle__snapshot_acquire(needle_index *index);
needle__snapshot *needle__snapshot_retain(needle__snapshot *snapshot);
void needle__snapshot_release(needle__snapshot *snapshot); /* accepts NULL */

const needle__table *needle__snapshot_table(const needle__snapshot *snapshot);
needle_store *needle__snapshot_store(const needle__snapshot *snapshot);
needle__cache *needle__snapshot_cache(const needle__snapshot *snapshot); /* NULL: none */

/* Finds canonical keys, in the key columns or else in `dimension`; `out` has one item for each. Masks and
 * forgotten keys are applied. Hits live in `arena` and the snapshot. */
needle_status needle__snapshot_find(needle__snapshot *snapshot, const needle__dimension *dimension,
                                    const needle__bytes *keys, size_t key_count, needle__arena *arena,
                                    needle__hits *out, const needle__control *control, needle_error *err);

/* Finds all values of a sorted dimension from `low` to `high`, inclusive, as if they were one key. NULL is
 * an open end. */
needle_status needle__snapshot_find_range(needle__snapshot *snapshot, const needle__dimension *dimension,
                                          const needle__bytes *low, const needle__bytes *high,
                                          needle__arena *arena, needle__hits *out,
                                          const needle__control *control, needle_error *err);

/* `json` is the value as JSON. */
typedef void (*needle__covering_fn)(void *context, const char *name, needle_text json);

/* Visits a hit's covering values, `value_count` first. */
needle_status needle__snapshot_covering(const needle__snapshot *snapshot, const needle__hit *hit,
                                        needle__covering_fn visit, void *context, needle_error *err);

#endif
