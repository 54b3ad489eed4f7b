/* Compares and sorts the rows of a batch by some scalar columns, each ascending with nulls last. The order
 * agrees with that of index keys: -0.0 equals 0.0, and NaN follows every number. */
#ifndef NEEDLE_SORT_ORDER_H
#define NEEDLE_SORT_ORDER_H

#include "column/column.h"

enum { NEEDLE__MAX_ORDER = 32 };

typedef struct {
    const needle__path *paths;
    size_t count;
} needle__row_order;

/* The order's columns in one batch. */
typedef struct {
    const needle__column *parts[NEEDLE__MAX_ORDER];
    size_t count;
} needle__order_view;

/* NEEDLE_EINVAL for a column that is missing, nested or named twice. */
needle_status needle__order_resolve(needle__arena *arena, const needle__field *schema,
                                    const char *const *names, size_t count, needle__row_order *out,
                                    needle_error *err);

void needle__order_bind(const needle__row_order *order, const needle__column *batch, needle__order_view *out);
int needle__order_compare(const needle__order_view *a, size_t a_row, const needle__order_view *b,
                          size_t b_row);

/* Gives the first `count` words of a row's sort key. The first word in which two rows differ decides their
 * order. If all their words are equal, only needle__order_compare() can tell. */
void needle__order_words(const needle__order_view *view, size_t row, uint64_t *words, size_t count);

/* The first of `length` rows that sorts before the one above it, or `length`. */
size_t needle__order_check(const needle__order_view *view, size_t length);

/* Memory that needle__order_sort() needs for each row. */
enum { NEEDLE__SORT_ROW_BYTES = 24 };

/* Sets *rows to the row numbers in order, ties staying as they were; the caller frees it. */
needle_status needle__order_sort(const needle__order_view *view, size_t length, size_t threads,
                                 uint32_t **rows, needle_error *err);

#endif
