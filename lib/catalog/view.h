/* A materialized view's definition. A view is a table whose spec has a `source`. Its `schema` is what readers
 * see, and its `stored` the partial results that parts hold: the same columns and ids, except that a sum or
 * an average is the binary state of lake/views/exact_sum.h.
 *
 * The stored spec lists the source's columns that it reads, so it loads without the source. */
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
    const needle__view_column *columns; /* for each of the table's `schema` */
    size_t key_count;                   /* the first columns, which rows are grouped by; 0: no groups */
    bool keeps_lookup_key;              /* its lookup key is the source's */
    bool scoped_alone;                  /* it was made tenant-scoped while its source was not */
} needle__view_def;

/* A stored spec's columns as those of a table, without their expressions. The caller releases it. */
json_t *needle__view_typed_columns(const json_t *columns);

/* Completes a table's definition from a stored spec that has a `source`. */
needle_status needle__view_load(needle__table_def *table, json_t *spec, needle_error *err);

/* For those above: the columns that a spec declares, as a list that the caller releases. */
json_t *needle__view_items(json_t *spec);

/* For them too: compiles one of those, and gives the type of its final value. */
needle_status needle__view_compile(needle__arena *arena, const json_t *item, const needle__field *inputs,
                                   bool lenient, needle__view_column *out, needle__field *type,
                                   needle_error *err);
needle_status needle__view_compile_filter(needle__arena *arena, const json_t *spec,
                                          const needle__field *inputs, bool lenient, const needle__expr **out,
                                          needle_error *err);

/* NEEDLE_EINVAL unless the view gives the same rows over `next`, a later form of its source; NULL: dropped.
 */
needle_status needle__view_check_source(const needle__table_def *view, const needle__table_def *source,
                                        const needle__table_def *next, needle_error *err);

/* NEEDLE_EINVAL, for whoever would write to a table, if it is a view. */
needle_status needle__view_refuse_writes(const needle__table_def *table, needle_error *err);

#endif
