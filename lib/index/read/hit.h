/* What an index hands to a query: a description of the table, and for each key its hits. A hit is the
 * visible rows of one key in one file. Attached and managed tables both produce these, so everything after
 * this point is shared by the two. */
#ifndef NEEDLE_INDEX_READ_HIT_H
#define NEEDLE_INDEX_READ_HIT_H

#include "base/row_ranges.h"
#include "column/column.h"
#include "column/key.h"
#include "expr/key_expr.h"
#include "index/format/object.h"
#include "parquet/map/mapped_file.h"

/* A column other than the key by which rows can be looked up. A sorted dimension also serves ranges. */
typedef struct {
    const char *name;
    needle__path path; /* an expression's has no steps, but only its type */
    bool sorted;
    const needle__key_source *source;
    uint32_t sidecar_table; /* in a managed table: the number of its table of postings */
} needle__dimension;

/* The value that a top-level column has in all rows of a file, as a Hive folder gives it. It outranks a
 * column of that name in the file. */
typedef struct {
    size_t column;    /* its position in the table's schema */
    needle_text text; /* `data` is NULL for a null */
} needle__constant;

/* What a query must know of the table that it reads. All paths lead into `schema`. */
typedef struct {
    const needle__field *schema; /* every file's columns, then those of Hive folders; all nullable */
    needle__match match;         /* how a file's fields pair with it */
    const needle__path *keys;
    size_t key_count;
    const needle__key_source *key_sources; /* NULL in a managed table */
    const char *const *key_names;
    bool key_is_derived; /* some part is an expression, or lies in a list or in JSON, and so is no column */
    const needle__path *time; /* NULL if the table has no time column */
    int64_t time_unit_ns;     /* 0 for the unit that needle__time_unit_ns() gives */
    const needle__dimension *dimensions;
    size_t dimension_count;
    const char *as_of;              /* a JSON value */
    const char *access_advice;      /* NULL, or what to add when a store denies a data file */
    const needle__constant *tenant; /* NULL, or a value that every row found has, which need not be read */
    const struct needle__table_def
        *computed;  /* NULL, or the managed table that computes some of the columns */
    bool recompute; /* compute materialized columns even where a file stores them */
} needle__table;

/* The visible rows of one key in one file. A hit has at least one row. */
typedef struct needle__hit {
    needle__mapped_file file;
    const needle__object
        *map_source; /* holds the map, so confirm it after a read; NULL if the map is a copy */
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
    bool masked;          /* the file is a managed part that may hold erased rows */
    bool unconfirmed;     /* some rows may have another key; see query/key_filter.h */
    bool mixed;           /* it is unconfirmed, and joins the rows of several keys with one digest */
    const void *covering; /* for needle__snapshot_covering() */
    size_t fragment;      /* of an attached table: the position of the file's fragment in the registry */
    uint64_t file_number; /* and the file's number in that fragment */
    /* Both are NULL unless the rows are read from the index's included columns. `file` and `row_ranges` then
     * lead into an index object, which other hits may share, and `origin` is the hit of the same rows, in the
     * same order, in the lake's file. */
    const struct needle__hit *origin;
    const uint8_t *mapped; /* the bytes of `file`, if they lie in the mapping of a local `map_source` */
} needle__hit;

/* The hit that names the lake's file, and the rows in that file. */
static inline const needle__hit *needle__hit_origin(const needle__hit *hit)
{
    return hit->origin ? hit->origin : hit;
}

/* The number that one of the hit's rows has in the lake's file. */
static inline uint64_t needle__hit_origin_row(const needle__hit *hit, uint64_t row)
{
    if (!hit->origin)
        return row;
    uint64_t rank = 0;
    const needle__row_range *row_range = hit->row_ranges;
    for (; row >= row_range->first + row_range->count; row_range++)
        rank += row_range->count;
    rank += row - row_range->first;
    for (row_range = hit->origin->row_ranges; rank >= row_range->count; row_range++)
        rank -= row_range->count;
    return row_range->first + rank;
}

typedef struct {
    needle__hit *items; /* in order of their files' URIs */
    size_t count;
} needle__hits;

static inline void needle__hits_drop_empty(needle__hits *hits)
{
    size_t kept = 0;
    for (size_t i = 0; i < hits->count; i++) {
        if (hits->items[i].rows > 0 && kept++ != i)
            hits->items[kept - 1] = hits->items[i];
    }
    hits->count = kept;
}

#endif
