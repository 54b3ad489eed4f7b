#include "query/select/select.h"

#include "base/memory.h"
#include "query/bounds.h"
#include "query/select/paging.h"
#include "query/select/sieve.h"
#include "query/select/units.h"

static void drop_unwanted_hits(const needle_query *q, needle__answer *answer)
{
    size_t kept = 0;
    for (size_t i = 0; i < answer->hits.count; i++) {
        const needle__hit *hit = &answer->hits.items[i];
        if (hit->rows < q->options.min_count || !needle__bounds_pass_some(q, answer, needle__hit_times(hit)))
            continue;
        answer->hit_rows += hit->rows;
        if (kept++ != i)
            answer->hits.items[kept - 1] = *hit;
    }
    answer->hits.count = kept;
}

/* `room` is what max_rows leaves at most. It is lowered by the rows that this answer is sure to return. */
static needle_status select_answer(needle_query *q, needle__answer *answer, needle__pieces *pieces,
                                   uint64_t *room, needle_error *err)
{
    answer->quota = NEEDLE__MIN(answer->quota, *room);
    NEEDLE__TRY(needle__pieces_find(q, answer, pieces, err));
    uint64_t sure = needle__pieces_sure_rows(pieces);
    uint64_t left_out = answer->skip + needle__answer_rows_ahead(answer);
    if (*room != UINT64_MAX && sure > left_out)
        *room -= NEEDLE__MIN(sure - left_out, answer->quota);
    NEEDLE__TRY(needle__sieve_offer(q, answer, pieces, err));
    return needle__units_add(q, answer, pieces->items, pieces->count, err);
}

static needle_status select_all(needle_query *q, needle__pieces *pieces, needle_error *err)
{
    uint64_t room = q->rows_left;
    bool limited = q->options.limit || needle__query_has(q, NEEDLE_QUERY_HAS_LIMIT);
    for (needle__answer *answer = q->answers; answer < q->answers + q->answer_count; answer++) {
        drop_unwanted_hits(q, answer);
        answer->skip = needle__paging_kind(answer) == NEEDLE__AT_START ? q->paging.offset : 0;
        answer->quota = limited ? q->options.limit : UINT64_MAX;
        if (!needle__query_has(q, NEEDLE_QUERY_COVERING_ONLY))
            NEEDLE__TRY(select_answer(q, answer, pieces, &room, err));
    }
    return needle__sieve_decide(q, err);
}

needle_status needle__query_select(needle_query *q, needle_error *err)
{
    needle__pieces pieces = {0};
    needle_status st = select_all(q, &pieces, err);
    free(pieces.items);
    return needle__query_leave_map(q, st, err);
}
