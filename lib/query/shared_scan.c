#include "query/shared_scan.h"

#include <assert.h>

#include "query/query_internal.h"
#include "store/uri.h"

/* A claim of remote rows is larger, since it costs a round trip. */
enum { LOCAL_CLAIM_ROWS = 16384, REMOTE_CLAIM_ROWS = 262144 };

static size_t claim_end(const needle_query *q, size_t unit)
{
    uint64_t wanted =
        needle__uri_is_local(q->units[unit].hit->file.uri) ? LOCAL_CLAIM_ROWS : REMOTE_CLAIM_ROWS;
    for (uint64_t rows = 0; rows < wanted && unit < q->shared_scan->unit_count; unit++)
        rows += q->units[unit].rows;
    return unit;
}

needle_status needle__shared_scan_join(needle_query *q, needle__shared_scan *shared_scan, needle_error *err)
{
    size_t known = 0;
    if (q->unit_count == 0 || q->options.order != NEEDLE_ORDER_STORED || q->options.offset > 0 ||
        q->answers->quota != UINT64_MAX || q->rows_left != UINT64_MAX)
        return shared_scan->unit_count == 0 ? NEEDLE_OK
                                            : needle__fail(err, NEEDLE_ESTALE, "the table has changed");
    if (!atomic_compare_exchange_strong(&shared_scan->unit_count, &known, q->unit_count) &&
        known != q->unit_count)
        return needle__fail(err, NEEDLE_ESTALE, "the table has changed");
    q->shared_scan = shared_scan;
    for (size_t unit = 0; known == 0 && (unit = claim_end(q, unit)) < q->unit_count;)
        shared_scan->spare++;
    q->unit_count = 0;
    return NEEDLE_OK;
}

bool needle__shared_scan_claim(needle_query *q)
{
    if (!q->shared_scan)
        return false;
    for (size_t first = q->shared_scan->next_unit; first < q->shared_scan->unit_count;) {
        size_t end = claim_end(q, first);
        assert(end > first && end <= q->shared_scan->unit_count);
        if (atomic_compare_exchange_weak(&q->shared_scan->next_unit, &first, end)) {
            q->next_unit = first;
            q->unit_count = end;
            q->answers->last_hit = first > 0 ? q->units[first - 1].hit : NULL; /* a file is counted once */
            return true;
        }
    }
    return false;
}
