/* Hash aggregation for views. Folding combines the rows that have equal group keys into one partial result.
 * Groups are kept in the order in which they were first seen. */
#ifndef NEEDLE_LAKE_VIEWS_FOLD_H
#define NEEDLE_LAKE_VIEWS_FOLD_H

#include "column/arrow.h"
#include "lake/views/shape.h"

typedef struct needle__fold needle__fold;

/* `shape` must have group keys, and must outlive the fold. Close *out also after a failure. */
needle_status needle__fold_open(const needle__view_shape *shape, needle__fold **out, needle_error *err);
void needle__fold_close(needle__fold *fold); /* accepts NULL */

/* Adds rows from *first on until the fold takes about `room` bytes, and moves *first past them. The batch has
 * a column for each column of the shape. It holds partial results or, with `raw`, the values of each column's
 * expression, if the column has one. */
needle_status needle__fold_add(needle__fold *fold, const needle__column *batch, bool raw, size_t *first,
                               size_t room, needle_error *err);

size_t needle__fold_bytes(const needle__fold *fold);

/* Empties the fold, and gives a batch with a row for each group. The batch lasts until the next call of this
 * function. */
needle_status needle__fold_take(needle__fold *fold, needle__column **batch, needle_error *err);

/* Turns partial results that are sorted by their group keys into one row for each group. It takes over
 * `sorted`, also on failure. The caller calls out->close. */
needle_status needle__fold_sorted(const needle__view_shape *shape, needle__batches sorted,
                                  needle__batches *out, needle_error *err);

#endif
