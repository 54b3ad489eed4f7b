/* Paging in stored order, where a position is a row of a file (position.h). */
#ifndef NEEDLE_QUERY_SELECT_FILE_POSITION_H
#define NEEDLE_QUERY_SELECT_FILE_POSITION_H

#include "query/query_internal.h"

/* The digest of the rows that pages have returned, which is the sum of their scrambled hashes. */
typedef struct needle__digest {
    bool adding;        /* the page adds its rows to `sum` */
    uint64_t sum;       /* of the rows of this page */
    uint64_t to_replay; /* rows that have passed, and that are yet to be met again */
    uint64_t replayed;  /* the sum of those that were met */
} needle__digest;

/* Checks an answer's position against its hits, and starts the history and the digest of its page. */
needle_status needle__file_position_begin(needle_query *q, needle__answer *answer, needle_error *err);

/* The rows of an answer that earlier pages have returned, and that still lie ahead of its position. */
static inline uint64_t needle__answer_rows_ahead(const needle__answer *answer)
{
    return answer->after ? answer->after->rows_ahead : 0;
}

/* NULL, or the history to which the hash of each row that the answer returns is to be added. */
static inline needle__marks *needle__answer_history(const needle__answer *answer)
{
    return answer->reached && answer->reached->history.items ? &answer->reached->history : NULL;
}

/* Whether the hashes of the rows that the answer returns go to needle__file_position_add(). */
static inline bool needle__answer_is_hashed(const needle__answer *answer)
{
    return needle__answer_history(answer) || (answer->digest && answer->digest->adding);
}

void needle__file_position_add(needle__answer *answer, uint64_t hash);

/* Whether the next matching row, which has this hash, is one of the rows ahead. If so, it is counted off.
 * `in_page` says that the page has room for more rows. */
bool needle__file_position_meet(needle__answer *answer, uint64_t hash, bool in_page);

/* Fails if a replay has met other rows than those that have passed. `ended` says that no row is left. */
needle_status needle__file_position_check(needle_query *q, const needle__answer *answer, bool ended,
                                          needle_error *err);

/* Gives how many rows of a hit lie before an answer's position, and sets *current if that lies in the hit. */
uint64_t needle__file_position_rows(const needle__answer *answer, const needle__hit *hit, bool *current);

/* Notes that a page ends after the first `rows` rows of a slice. */
needle_status needle__paging_end_in(needle_query *q, const needle__unit *slice, uint64_t rows,
                                    needle_error *err);

/* Makes the position at which an answer's page has ended, as a cursor holds it. NULL when out of memory. */
const needle__position *needle__file_position_finish(const needle__answer *answer, needle__arena *arena);

#endif
