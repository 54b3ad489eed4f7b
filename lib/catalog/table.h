/* A managed table's definition, parsed from its JSON spec. It never changes; altering a table makes another.
 *
 * Every field has an id, by which parts bind to it, and ids are never used again. So a column can be added,
 * renamed, dropped or widened without a rewrite. */
#ifndef NEEDLE_CATALOG_TABLE_H
#define NEEDLE_CATALOG_TABLE_H

#include <stdatomic.h>

#include "column/field.h"

typedef enum {
    NEEDLE__COLUMN_PLAIN,
    NEEDLE__COLUMN_DEFAULT,      /* computed where the input has no value for it */
    NEEDLE__COLUMN_MATERIALIZED, /* computed on write */
    NEEDLE__COLUMN_ALIAS         /* computed on read */
} needle__column_kind;

typedef struct {
    needle__column_kind kind;
    const struct needle__expr *expression; /* over the table's schema; NULL for a plain column */

    /* Only in a table that has computed columns: */
    size_t stored; /* its position in `stored`, unless it is an alias */
    bool orders;   /* a key, time or sort column, whose stored value is final */
    bool checked;  /* each row's value is checked on its way in, or goes into one that is */
    bool written;  /* it is stored, or goes into a column that is */
    bool tested;   /* it is `written`, or could fail for a row, or goes into a column that could */
} needle__column_def;

/* Whether input may give the column a value. */
static inline bool needle__column_is_given(const needle__column_def *def)
{
    return def->kind == NEEDLE__COLUMN_PLAIN || def->kind == NEEDLE__COLUMN_DEFAULT;
}

typedef enum { NEEDLE__PLACE_BY_SIZE, NEEDLE__PLACE_PACKED, NEEDLE__PLACE_SEPARATED } needle__placement;

typedef struct needle__table_def {
    atomic_size_t references;
    needle__arena arena;
    int64_t id;
    const char *name;
    const char *json; /* the whole spec, with defaults and field ids, as the catalog is to store it */
    const char
        *catalog_json; /* of a loaded table: the very text that the catalog has, which a change compares */

    needle__field schema;        /* every column */
    needle__column_def *columns; /* for each of them */
    needle__field stored;        /* what a new part holds: all but the aliases, in the same order */
    const size_t *computed;      /* positions in `schema`, each after those that its expression reads */
    size_t computed_count;
    int32_t lenient_below_id; /* columns with a lower id have lenient expressions */

    /* Positions in `schema`. Keys are never null, and these columns are never aliases. */
    size_t packing_key;
    size_t lookup_key; /* may be the packing key */
    ptrdiff_t time;    /* -1: none */
    const size_t *sort_key;
    size_t sort_key_count;

    int64_t partition_ms; /* 0: one partition */
    bool tenant_scoped;
    int64_t past_window_ms; /* how old, and how far ahead, an ingested event may be; 0: any */
    int64_t future_window_ms;
    int64_t retention_ms; /* 0: for ever */

    needle__placement placement;
    uint64_t target_file_bytes;
    uint32_t l0_fanout;
    uint32_t fanout;
    int64_t cold_after_ms; /* without a new part, after which a partition is finalized */

    const struct needle__view_def *view; /* NULL unless it is a materialized view */
} needle__table_def;

needle__table_def *needle__table_retain(needle__table_def *table);
void needle__table_release(needle__table_def *table); /* accepts NULL */

#endif
