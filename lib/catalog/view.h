/* A materialized view's definition. A view is a table whose spec has a `source`. Its `schema` is what readers
 * see, and its `stored` is the partial results that its parts hold. Both have the same columns and ids, but a
 * sum or an average is stored as the binary state of lake/views/exact_sum.h.
 *
 * The stored spec lists the source's columns that the view reads, so a view can be loaded without its
 * source. */
#ifndef NEEDLE_CATALOG_VIEW_H
#define NEEDLE_CATALOG_VIEW_H

#include "catalog/spec.h"
#include "catalog/table.h"
#include "expr/expr.h"

#define NEEDLE__VIEW_SCOPED_ALONE "tenant_scoped_alone"

typedef enum {
    NEEDLE__VIEW_VALUE, /* no aggregate: a key of the group, or a column of a view that has no groups */
    NEEDLE__VIEW_COUNT,
    NEEDLE__VIEW_SUM,
    NEEDLE__VIEW_MIN,
    NEEDLE__VIEW_MAX,
    NEEDLE__VIEW_AVG
} needle__view_function;

typedef struct {
    needle__view_function function;
    const needle__expr *expression; /* NULL for a count of rows */
} needle__view_column;

static inline bool needle__view_uses_exact_sum(const needle__view_column *column)
{
    return column->function == NEEDLE__VIEW_SUM || column->function == NEEDLE__VIEW_AVG;
}

typedef struct needle__view_def {
    int64_t source_id;
    needle__field inputs;               /* what the expressions are compiled against, with the source's ids */
    const needle__expr *filter;         /* NULL: none */
    const needle__view_column *columns; /* one for each column of the table's `schema` */
    /* How many leading columns rows are grouped by; 0 if the view has no groups. */
    size_t key_count;
    bool keeps_lookup_key; /* the view's lookup key is the source's */
    bool scoped_alone;     /* the view was made tenant-scoped while its source was not */
} needle__view_def;

/* Copies a stored spec's columns without their expressions, so that they read as a table's columns. The
 * caller releases the copy. */
json_t *needle__view_typed_columns(const json_t *columns);

/* Completes a table's definition from a stored spec that has a `source`. */
needle_status needle__view_load(needle__table_def *table, json_t *spec, needle_error *err);

/* Lists the columns that a view's spec declares. The caller releases the list. */
json_t *needle__view_items(json_t *spec);

/* Compiles one item of needle__view_items(), and gives the type of the column's final value. */
needle_status needle__view_compile(needle__arena *arena, const json_t *item, const needle__field *inputs,
                                   bool lenient, needle__view_column *out, needle__field *type,
                                   needle_error *err);
needle_status needle__view_compile_filter(needle__arena *arena, const json_t *spec,
                                          const needle__field *inputs, bool lenient, const needle__expr **out,
                                          needle_error *err);

/* Returns NEEDLE_EINVAL unless the view would give the same rows over `next`, the altered definition of its
 * source. `next` is NULL if the source is to be dropped. */
needle_status needle__view_check_source(const needle__table_def *view, const needle__table_def *source,
                                        const needle__table_def *next, needle_error *err);

/* Returns NEEDLE_EINVAL if the table is a view, since users cannot write to views. */
needle_status needle__view_refuse_writes(const needle__table_def *table, needle_error *err);

#endif
