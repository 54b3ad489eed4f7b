/* A managed table's definition, as parsed from its JSON spec. A definition never changes: altering a table
 * makes a new definition.
 *
 * Every field has an id, by which the columns of parts are matched to it, and no id is ever reused. So a
 * column can be added, renamed, dropped or widened without rewriting parts. */
#ifndef NEEDLE_CATALOG_TABLE_H
#define NEEDLE_CATALOG_TABLE_H

#include <stdatomic.h>

#include "expr/key_expr.h"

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
    size_t stored; /* the column's position in `stored`, unless the column is an alias */
    bool orders;   /* a key, time or sort column, whose stored value is final */
    bool checked;  /* each row's value is checked on ingest, or is an input of a column that is checked */
    bool written;  /* the column is stored, or is an input of a column that is `written` */
    /* The column is `written`, could fail for a row, or is an input of a column that could fail. */
    bool tested;
} needle__column_def;

/* Whether input may give the column a value. */
static inline bool needle__column_is_given(const needle__column_def *def)
{
    return def->kind == NEEDLE__COLUMN_PLAIN || def->kind == NEEDLE__COLUMN_DEFAULT;
}

typedef struct {
    int32_t id;
    const char *text;          /* the whole definition */
    needle__key_source source; /* in the table's schema */
} needle__table_dimension;

typedef enum { NEEDLE__PLACE_BY_SIZE, NEEDLE__PLACE_PACKED, NEEDLE__PLACE_SEPARATED } needle__placement;

typedef struct needle__table_def {
    atomic_size_t references;
    needle__arena arena;
    int64_t id;
    const char *name;
    const char *json; /* the whole spec, with defaults and field ids, as the catalog is to store it */
    const char
        /* In a loaded table, the exact text that the catalog has; a change compares it to detect a
         * conflict. */
        *catalog_json;

    needle__field schema;        /* every column */
    needle__column_def *columns; /* one for each column of `schema` */
    needle__field stored;        /* what a new part holds: all but the aliases, in the same order */
    /* The computed columns, as positions in `schema`; each comes after the columns that its expression
     * reads. */
    const size_t *computed;
    size_t computed_count;
    int32_t lenient_below_id; /* columns with a lower id have lenient expressions */

    /* Positions in `schema`. Keys are never null, and these columns are never aliases. */
    size_t packing_key;
    size_t lookup_key; /* may be the packing key */
    ptrdiff_t time;    /* -1 if the table has no time column */
    const size_t *sort_key;
    size_t sort_key_count;

    const needle__table_dimension *dimensions;
    size_t dimension_count;

    int64_t partition_ms; /* the length of a partition; 0 if the table is not partitioned */
    bool tenant_scoped;
    /* How far in the past and in the future an ingested event may be; 0 sets no limit. */
    int64_t past_window_ms;
    int64_t future_window_ms;
    int64_t retention_ms; /* 0 keeps rows for ever */

    needle__placement placement;
    uint64_t target_file_bytes;
    uint32_t l0_fanout;
    uint32_t fanout;
    int64_t cold_after_ms; /* a partition that gets no new part for this long is merged into one sorted run */

    const struct needle__view_def *view; /* NULL unless it is a materialized view */
} needle__table_def;

needle__table_def *needle__table_retain(needle__table_def *table);
void needle__table_release(needle__table_def *table); /* accepts NULL */

/* The highest id of the table's dimensions, or 0. */
static inline int32_t needle__table_last_dimension_id(const needle__table_def *table)
{
    int32_t last = 0;
    for (size_t i = 0; i < table->dimension_count; i++)
        last = table->dimensions[i].id > last ? table->dimensions[i].id : last;
    return last;
}

#endif
