/* Cutting the rows that a sweep wants of one file into stretches, which are the units of its pass. A stretch
 * is decoded at once, so both its decoded bytes and the stored bytes that one wave must hold for it are
 * bounded. A page that two stretches share is read twice, so they end where pages do, if they can. */
#ifndef NEEDLE_QUERY_SWEEP_STRETCH_H
#define NEEDLE_QUERY_SWEEP_STRETCH_H

#include "query/slice.h"

/* Adds units for all of `rows`, which are copied. `cost` is that of some row of the file. */
needle_status needle__stretch_add_all(needle_query *pass, needle__answer *answer, const needle__hit *hit,
                                      needle__row_ranges rows, needle__row_cost cost, needle_error *err);

#endif
