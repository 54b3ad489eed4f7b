/* Cutting a unit into slices. A slice is the rows of a unit that are decoded at once.
 *
 * The length of a unit follows from the stored size of its file. But one dictionary entry, or a null in
 * each of many columns, can decode to far more bytes than it takes in the file. So the file map gives an
 * estimate of the size of a row, which sets the length of the first slice. The rows of each slice then set
 * the length of the next. */
#ifndef NEEDLE_QUERY_SLICE_H
#define NEEDLE_QUERY_SLICE_H

#include "query/query_internal.h"

/* What a row costs to read, in the columns of the query's shape. */
typedef struct {
    uint64_t decoded;   /* bytes in a batch */
    uint64_t stored;    /* bytes in the file */
    uint64_t page_rows; /* the rows of a page that holds it; an average in which large columns weigh more */
} needle__row_cost;

/* Estimates from the pages that hold a row of the unit's file. */
needle__row_cost needle__slice_row_cost(needle_query *q, const needle__unit *unit, uint64_t row);

/* These say how many rows to decode at once: the first for the start of a unit, and the second once the
 * decoded size of a row is known. */
uint64_t needle__slice_first_rows(needle_query *q, const needle__unit *unit);

uint64_t needle__slice_rows(const needle_query *q, uint64_t row_bytes);

/* Describes up to `rows` rows of a unit, after its first `skip` rows. The slice is valid until the next
 * call. */
needle_status needle__slice_cut(needle_query *q, const needle__unit *unit, uint64_t skip, uint64_t rows,
                                needle__unit *slice, needle_error *err);

#endif
