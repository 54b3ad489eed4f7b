#include "query/order.h"

#include "base/memory.h"

typedef struct {
    uint64_t place; /* rises in the order asked for */
    uint32_t row;
    bool null;
} timed_row;

static int compare_rows(const void *left, const void *right)
{
    const timed_row *a = left, *b = right;
    if (a->null != b->null)
        return a->null - b->null;
    return a->place != b->place ? (a->place > b->place) - (a->place < b->place)
                                : (a->row > b->row) - (a->row < b->row);
}

bool needle__order_within_bounds(const needle_query *q, const needle__column *times, size_t row)
{
    if (needle__column_is_null(times, row))
        return false;
    int64_t time = needle__column_int(times, row);
    __int128 ns = (times->field->type == NEEDLE__UINT ? (__int128)(uint64_t)time : time) * q->unit_ns;
    return ns >= q->since_ns && ns <= q->until_ns;
}

static needle_status sort_picks(const needle_query *q, const needle__column *times, uint32_t *picks,
                                size_t count, needle_error *err)
{
    timed_row *rows = needle__calloc(count, sizeof *rows);
    if (!rows)
        return needle__no_memory(err);
    uint64_t flip = (times->field->type == NEEDLE__UINT ? 0 : (uint64_t)1 << 63) ^
                    (q->options.order == NEEDLE_ORDER_DESC ? UINT64_MAX : 0);
    for (size_t i = 0; i < count; i++) {
        bool null = needle__column_is_null(times, picks[i]);
        rows[i] =
            (timed_row){null ? 0 : (uint64_t)needle__column_int(times, picks[i]) ^ flip, picks[i], null};
    }
    qsort(rows, count, sizeof *rows, compare_rows);
    for (size_t i = 0; i < count; i++)
        picks[i] = rows[i].row;
    free(rows);
    return NEEDLE_OK;
}

needle_status needle__order_pick(needle_query *q, needle_error *err)
{
    bool sorting = q->options.order != NEEDLE_ORDER_STORED;
    bool filtering =
        q->bounded && (q->provider.derive || needle__unit_needs_time(q, &q->units[q->next_unit]));
    const needle__column *times = filtering || sorting ? needle__column_at(&q->held, &q->shape.time) : NULL;
    if (q->held.length > UINT32_MAX)
        return needle__fail(err, NEEDLE_ELIMIT, "a key has more than the limit of 2^32 rows to sort at once");
    q->picks.size = q->next_pick = 0;
    if (!needle__buf_reserve(&q->picks, q->held.length * sizeof(uint32_t)))
        return needle__no_memory(err);

    uint32_t *picks = (uint32_t *)q->picks.data;
    size_t count = 0;
    for (size_t row = 0; row < q->held.length; row++) {
        picks[count] = (uint32_t)row;
        count += !filtering || needle__order_within_bounds(q, times, row);
    }
    q->picks.size = count * sizeof *picks;
    return sorting && count > 1 ? sort_picks(q, times, picks, count, err) : NEEDLE_OK;
}
