/* Continuing a query from a cursor, and making the cursor for its next page. position.h has the design. */
#ifndef NEEDLE_QUERY_PAGING_H
#define NEEDLE_QUERY_PAGING_H

#include "query/query_internal.h"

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

/* Finds a mark of a position, or returns NULL. */
needle__passed *needle__paging_mark(const needle__position *position, uint64_t hash);

/* Makes a position's marks from marks in any order, adding up the counts of equal hashes. It drops those
 * below the position's floor. */
void needle__paging_set_marks(needle__position *position, needle__passed *marks, size_t count);

/* For a position in a file: gives how many rows of a hit have passed, and sets *current if the position lies
 * in that hit. */
uint64_t needle__paging_rows_passed(const needle__answer *answer, const needle__hit *hit, bool *current);

/* Fails unless all files that an answer's position names are among its hits, which
 * needle__paging_rows_passed() must have seen. */
needle_status needle__paging_check_files(const needle__answer *answer, bool found_current, needle_error *err);

/* Notes that a page in stored order ends after the first `rows` rows of a slice. */
needle_status needle__paging_end_in(needle_query *q, const needle__unit *slice, uint64_t rows,
                                    needle_error *err);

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
