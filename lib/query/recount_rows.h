/* Recounting covering values in passing, from the rows that a query decodes anyway. recount.h says why
 * they are recounted. */
#ifndef NEEDLE_QUERY_RECOUNT_ROWS_H
#define NEEDLE_QUERY_RECOUNT_ROWS_H

#include "query/query_internal.h"

enum {
    NEEDLE__RECOUNT_COLUMNS = NEEDLE__MAX_KEY_PARTS + 1 + NEEDLE__MAX_DIMENSIONS + NEEDLE__MAX_AGGREGATES
};

/* The recount of one hit. */
typedef struct needle__recount {
    uint64_t seen; /* the hit's rows so far; the recount is done when it has seen them all */
    uint64_t rows; /* the seen rows that match */
    needle__covering *running;
    needle__bytes stored; /* `running` in the form of the index, once it is done */
} needle__recount;

/* Counts the rows of `held` from `first` on, which were just decoded for a filtered unit. */
needle_status needle__recount_rows(needle_query *q, const needle__unit *unit, size_t first,
                                   needle_error *err);

/* Counts `rows` rows of a hit without their values, `matching` of which match. If the hit has aggregates,
 * none may match. */
needle_status needle__recount_add(needle_query *q, needle__answer *answer, const needle__hit *hit,
                                  uint64_t rows, uint64_t matching, needle_error *err);

/* Gives an answer a zeroed recount for each of its hits, unless it has them already. */
needle_status needle__recount_allocate(needle_query *q, needle__answer *answer, needle_error *err);
/* Whether the aggregates read the column at this position of the settings. */
bool needle__recount_is_input(const needle__covering_source *source, size_t column);
/* Copies finished values into the query's arena, as `r->stored`. */
needle_status needle__recount_keep(needle_query *q, needle__bytes stored, needle__recount *r,
                                   needle_error *err);

#endif
