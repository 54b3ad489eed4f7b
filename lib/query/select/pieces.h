/* Narrowing an answer to the rows that it may return, before they are read.
 *
 * A piece is consecutive rows of a hit, with what is known of their places in the order asked for. It starts
 * as a whole hit. It is split by the zones of the file's map where time bounds, a cursor or a limit could
 * rule some of it out, and the sieve replaces it by the single rows that match. */
#ifndef NEEDLE_QUERY_SELECT_PIECES_H
#define NEEDLE_QUERY_SELECT_PIECES_H

#include "query/select/file_position.h"

typedef struct {
    const needle__hit *hit;
    const needle__row_range *row_range; /* the hit's range that holds its first row */
    uint64_t skip;                      /* the rows of that range before it */
    uint64_t rows;
    int64_t first; /* no row has an earlier place; in stored order this only ranks the hit */
    int64_t last;  /* no row has a later place */
    bool timely;   /* all its rows pass the time bounds, and lie after the cursor */
    bool sure;     /* they pass the filter too */
    bool sieved;
} needle__piece;

typedef struct {
    needle__piece *items;
    size_t count;
    size_t capacity;
} needle__pieces;

/* Replaces `out` by the pieces of an answer, pruned. */
needle_status needle__pieces_find(needle_query *q, needle__answer *answer, needle__pieces *out,
                                  needle_error *err);

/* Sorts pieces by their first places, and drops the rows that are sure to lie before the offset or after the
 * limit. It lowers the answer's `skip`, and sets `truncated` once that is certain. It never splits a tie. */
void needle__pieces_prune(const needle_query *q, needle__answer *answer, needle__pieces *pieces);

/* Sorts pieces by file and row. */
void needle__pieces_sort_stored(needle__piece *pieces, size_t count);

needle_status needle__pieces_add(needle__pieces *pieces, needle__piece piece, needle_error *err);
uint64_t needle__pieces_sure_rows(const needle__pieces *pieces);

/* Drops the first `rows` rows of a piece. */
static inline void needle__piece_advance(needle__piece *piece, uint64_t rows)
{
    piece->rows -= rows;
    piece->skip += rows;
    for (; piece->rows > 0 && piece->skip >= piece->row_range->count; piece->row_range++)
        piece->skip -= piece->row_range->count;
}

/* The rows that an answer must find to fill its page: those that it leaves out, and those that it returns. */
static inline uint64_t needle__answer_wants(const needle__answer *answer)
{
    uint64_t left_out = answer->skip + needle__answer_rows_ahead(answer), sum = left_out + answer->quota;
    return sum < left_out ? UINT64_MAX : sum;
}

#endif
