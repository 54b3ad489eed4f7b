/* Paging in stored order, where a position is a row of a file (position.h). */
#ifndef NEEDLE_QUERY_FILE_POSITION_H
#define NEEDLE_QUERY_FILE_POSITION_H

#include "query/query_internal.h"

/* Checks an answer's position against its hits, and starts the history of its page if it will have one. */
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

/* Gives how many rows of a hit lie before an answer's position, and sets *current if that lies in the hit. */
uint64_t needle__file_position_rows(const needle__answer *answer, const needle__hit *hit, bool *current);

/* Notes that a page ends after the first `rows` rows of a slice. */
needle_status needle__paging_end_in(needle_query *q, const needle__unit *slice, uint64_t rows,
                                    needle_error *err);

/* Makes the position at which an answer's page has ended, as a cursor holds it. NULL when out of memory. */
const needle__position *needle__file_position_finish(const needle__answer *answer, needle__arena *arena);

#endif
