/* Carrying out a plan, for readers and workers alike: its results are read, and its rows of the source are
 * filtered and computed, into batches of a shape's `stored`. */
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
    needle__part_read_options reading; /* for both tables; its columns are filled in */
    /* Groups come once each, and need an order by all their keys. Other rows may have none, and then stream.
     */
    needle__row_order order;
    size_t memory_bytes; /* for folding and sorting; the rest goes to disk */
} needle__partials_request;

/* Reads nothing yet. The caller calls out->close. */
needle_status needle__view_partials(const needle__partials_request *request, needle__batches *out,
                                    needle_error *err);

#endif
