/* Continuing a query from a cursor, and making the cursor for its next page. position.h has the design. */
#ifndef NEEDLE_QUERY_SELECT_PAGING_H
#define NEEDLE_QUERY_SELECT_PAGING_H

#include "query/select/file_position.h"

/* Whether the options could make a query give or take a cursor. */
bool needle__paging_wanted(const needle_query_options *options);

/* Takes the fingerprint of a query that has its answers, bounds and shape, and reads the option `after`. */
needle_status needle__paging_begin(needle_query *q, needle_error *err);

static inline needle__position_kind needle__paging_kind(const needle__answer *answer)
{
    return answer->after ? answer->after->kind : NEEDLE__AT_START;
}

static inline bool needle__paging_at_time(const needle__answer *answer)
{
    needle__position_kind kind = needle__paging_kind(answer);
    return kind == NEEDLE__PAST_TIME || kind == NEEDLE__IN_TIE;
}

/* Notes that a sorted page ends after all rows of a time. */
needle_status needle__paging_end_at(needle_query *q, needle__answer *answer, needle__row_time time,
                                    needle_error *err);

/* Appends the cursor that continues `count` answers from `first` on. It appends nothing, and returns false,
 * if they have no more rows or the query has yet to return some of this page. */
bool needle__paging_cursor(const needle_query *q, const needle__answer *first, size_t count,
                           needle__buf *out);

/* Appends that cursor, or null, as the JSON member `next`. */
void needle__paging_report(const needle_query *q, const needle__answer *first, size_t count,
                           needle__buf *out);

#endif
