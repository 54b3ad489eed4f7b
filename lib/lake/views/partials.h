/* Carries out a view's plan (plan.h), for readers and for materialization alike. It reads the plan's stored
 * results, and filters and computes the plan's rows of the source. Both become partial results, in batches of
 * the shape's `stored` columns. */
#ifndef NEEDLE_LAKE_VIEWS_PARTIALS_H
#define NEEDLE_LAKE_VIEWS_PARTIALS_H

#include "lake/read/part_read.h"
#include "lake/views/plan.h"
#include "lake/views/shape.h"
#include "sort/order.h"

/* All that this points to must outlive the batches. */
typedef struct {
    const needle__view_state *state;
    const needle__view_plan *plan;
    const needle__view_shape *shape;
    needle__part_read_options reading; /* for both the view and its source; leave `columns` unset */
    /* Each group comes once, which needs an order by all group keys. A view without groups may have an empty
     * order, and its rows then stream. */
    needle__row_order order;
    size_t memory_bytes; /* for folding and sorting; the rest goes to disk */
} needle__partials_request;

/* Reads nothing yet. The caller calls out->close. */
needle_status needle__view_partials(const needle__partials_request *request, needle__batches *out,
                                    needle_error *err);

#endif
