#include "query/shared_scan.h"

#include "query/query.h"
#include "store/uri.h"

/* A remote turn is longer, as it takes a round trip. */
enum { LOCAL_TURN_ROWS = 16384, REMOTE_TURN_ROWS = 262144 };

static size_t turn_end(const needle_query *q, size_t unit)
{
    uint64_t wanted = needle__uri_is_local(q->units[unit].hit->file.uri) ? LOCAL_TURN_ROWS : REMOTE_TURN_ROWS;
    for (uint64_t rows = 0; rows < wanted && unit < q->turns->unit_count; unit++)
        rows += q->units[unit].rows;
    return unit;
}

needle_status needle__query_take_turns(needle_query *q, needle__shared_scan *turns, needle_error *err)
{
    size_t known = 0;
    if (q->unit_count == 0 || q->options.order != NEEDLE_ORDER_STORED || q->options.offset > 0 ||
        q->answers->quota != UINT64_MAX || q->rows_left != UINT64_MAX)
        return turns->unit_count == 0 ? NEEDLE_OK : needle__fail(err, NEEDLE_ESTALE, "the table has changed");
    if (!atomic_compare_exchange_strong(&turns->unit_count, &known, q->unit_count) && known != q->unit_count)
        return needle__fail(err, NEEDLE_ESTALE, "the table has changed");
    q->turns = turns;
    for (size_t unit = 0; known == 0 && (unit = turn_end(q, unit)) < q->unit_count;)
        turns->spare++;
    q->unit_count = 0;
    return NEEDLE_OK;
}

bool needle__query_claim(needle_query *q)
{
    if (!q->turns)
        return false;
    for (size_t first = q->turns->next_unit; first < q->turns->unit_count;) {
        size_t end = turn_end(q, first);
        if (atomic_compare_exchange_weak(&q->turns->next_unit, &first, end)) {
            q->next_unit = first;
            q->unit_count = end;
            q->answers->last_hit = first > 0 ? q->units[first - 1].hit : NULL; /* a file is counted once */
            return true;
        }
    }
    return false;
}
