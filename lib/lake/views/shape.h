/* A shape is the subset of a view's columns that one read or merge works on. It always has all of the view's
 * group keys, and they come first. */
#ifndef NEEDLE_LAKE_VIEWS_SHAPE_H
#define NEEDLE_LAKE_VIEWS_SHAPE_H

#include "catalog/view.h"

typedef struct {
    const needle__table_def *table;
    needle__field stored;         /* a subset of the table's `stored` */
    needle__view_column *columns; /* one for each column of `stored` */
    size_t key_count;
} needle__view_shape;

/* Makes the shape of the view's columns whose ids are in `wanted`. The shape lives in `arena`. */
needle_status needle__view_shape_init(needle__view_shape *shape, const needle__table_def *view,
                                      const needle__field *wanted, needle__arena *arena, needle_error *err);

#endif
