#include "query/select.h"

#include <assert.h>

#include "base/memory.h"

enum { UNIT_ROWS = 32768, UNIT_BYTES = 16 << 20, USUAL_EXPANSION = 8 };

static uint64_t saturating_add(uint64_t a, uint64_t b)
{
    return a + b < a ? UINT64_MAX : a + b;
}

static __int128 earliest_ns(int64_t ms)
{
    return ms == INT64_MIN ? -((__int128)1 << 120) : (__int128)ms * 1000000;
}

static __int128 latest_ns(int64_t ms)
{
    return ms == INT64_MAX ? (__int128)1 << 120 : (__int128)ms * 1000000 + 999999;
}

bool needle__query_may_match(const needle_query *q, int64_t min_ms, int64_t max_ms)
{
    return !q->bounded ||
           (min_ms <= max_ms && earliest_ns(min_ms) <= q->until_ns && latest_ns(max_ms) >= q->since_ns);
}

bool needle__query_all_match(const needle_query *q, const needle__hit *hit)
{
    return !q->bounded || (!hit->null_times && earliest_ns(hit->min_ms) >= q->since_ns &&
                           latest_ns(hit->max_ms) <= q->until_ns);
}

/* The file's average row says how many fit the memory that one unit may take. */
static uint64_t unit_rows(const needle_query *q, const needle__hit *hit)
{
    uint64_t room =
        q->provider.memory_bytes ? NEEDLE__MIN(q->provider.memory_bytes / 2, UNIT_BYTES) : UNIT_BYTES;
    uint64_t rows = room / USUAL_EXPANSION / (hit->file.identity.size / NEEDLE__MAX(hit->file.rows, 1) + 1);
    return NEEDLE__MIN(rows + 1, UNIT_ROWS);
}

/* Adds units for a hit's rows after the first `skip`, up to `most` of them. */
static needle_status add_units(needle_query *q, needle__answer *answer, const needle__hit *hit, uint64_t skip,
                               uint64_t most, needle_error *err)
{
    assert(hit->rows == needle__row_ranges_rows((needle__row_ranges){hit->row_ranges, hit->range_count}));
    assert(skip <= hit->rows);
    const needle__row_range *row_range = hit->row_ranges;
    uint64_t step = unit_rows(q, hit);
    for (uint64_t left = NEEDLE__MIN(hit->rows - skip, most); left > 0;) {
        for (; skip >= row_range->count; row_range++)
            skip -= row_range->count;
        needle__unit unit = {
            answer, hit, row_range, 0, NEEDLE__MIN(left, step), !needle__query_all_match(q, hit), false};
        uint64_t covered = 0;
        while (covered < skip + unit.rows)
            covered += row_range[unit.range_count++].count;
        if (covered > unit.rows) {
            needle__row_range *cut =
                needle__arena_copy(&q->arena, row_range, unit.range_count * sizeof *row_range);
            if (!cut)
                return needle__no_memory(err);
            cut[0] = (needle__row_range){cut[0].first + skip, cut[0].count - skip};
            cut[unit.range_count - 1].count -= covered - skip - unit.rows;
            unit.row_ranges = cut;
        }
        if (!NEEDLE__GROW(q->units, q->unit_capacity, q->unit_count + 1))
            return needle__no_memory(err);
        assert(needle__unit_is_consistent(&unit) && unit.rows <= UNIT_ROWS);
        q->units[q->unit_count++] = unit;
        skip += unit.rows;
        left -= unit.rows;
    }
    return NEEDLE_OK;
}

/* A hit with the place of its first and last rows in the order asked for. */
typedef struct {
    const needle__hit *hit;
    int64_t first;
    int64_t last;
    size_t group;
} ranked;

static int by_first(const void *left, const void *right)
{
    const ranked *a = left, *b = right;
    return (a->first > b->first) - (a->first < b->first);
}

static int by_group_and_path(const void *left, const void *right)
{
    const ranked *a = left, *b = right;
    return a->group != b->group ? (a->group > b->group) - (a->group < b->group)
                                : (a->hit > b->hit) - (a->hit < b->hit);
}

static void rank(const needle_query *q, const needle__hits *hits, ranked *out)
{
    bool descending = q->options.order == NEEDLE_ORDER_DESC;
    for (size_t i = 0; i < hits->count; i++) {
        const needle__hit *hit = &hits->items[i];
        out[i] = (ranked){hit, descending ? ~hit->max_ms : hit->min_ms,
                          descending ? ~hit->min_ms : hit->max_ms, i};
        if (hit->min_ms > hit->max_ms)
            out[i].first = INT64_MAX;
        if ((hit->null_times && !q->bounded) || hit->min_ms > hit->max_ms)
            out[i].last = INT64_MAX;
    }
    if (q->options.order == NEEDLE_ORDER_STORED || hits->count < 2)
        return;
    qsort(out, hits->count, sizeof *out, by_first);
    int64_t reached = out[0].last;
    out[0].group = 0;
    for (size_t i = 1; i < hits->count; i++) {
        out[i].group = out[i - 1].group + (out[i].first > reached);
        reached = NEEDLE__MAX(reached, out[i].last);
    }
    qsort(out, hits->count, sizeof *out, by_group_and_path);
}

/* `room` is what max_rows leaves at most. It is lowered by the rows that this answer is sure to return. */
static needle_status select_answer(needle_query *q, needle__answer *answer, const ranked *hits,
                                   uint64_t *room, needle_error *err)
{
    bool sorting = q->options.order != NEEDLE_ORDER_STORED, taken = false;
    uint64_t quota = NEEDLE__MIN(answer->quota, *room), sure = 0; /* rows in the units that must match */
    for (size_t start = 0, end; start < answer->hits.count && !answer->truncated; start = end) {
        uint64_t rows = 0, skip = 0;
        bool exact = true;
        for (end = start; end < answer->hits.count && hits[end].group == hits[start].group; end++) {
            exact &= needle__query_all_match(q, hits[end].hit);
            rows += needle__query_all_match(q, hits[end].hit) ? hits[end].hit->rows : 0;
        }
        if (exact && !taken && (answer->skip >= rows || !sorting)) {
            skip = NEEDLE__MIN(answer->skip, rows);
            answer->skip -= skip;
            rows -= skip;
            if (rows == 0)
                continue;
        }

        assert(sure <= saturating_add(answer->skip, quota));
        uint64_t wanted = saturating_add(answer->skip, quota) - sure;
        answer->truncated = rows > wanted;
        if (answer->truncated && (wanted == 0 || quota == 0))
            break;
        for (size_t i = start; i < end; i++)
            NEEDLE__TRY(
                add_units(q, answer, hits[i].hit, skip, exact && !sorting ? wanted : UINT64_MAX, err));
        assert(q->unit_count > 0 && q->units[q->unit_count - 1].answer == answer);
        q->units[q->unit_count - 1].ends_group = true;
        taken = true;
        sure += NEEDLE__MIN(rows, wanted);
    }
    answer->quota = quota;
    *room -= *room == UINT64_MAX || sure < answer->skip ? 0 : sure - answer->skip;
    return NEEDLE_OK;
}

needle_status needle__query_select(needle_query *q, needle_error *err)
{
    uint64_t room = q->rows_left;
    for (needle__answer *answer = q->answers; answer < q->answers + q->answer_count; answer++) {
        size_t kept = 0;
        for (size_t i = 0; i < answer->hits.count; i++) {
            const needle__hit *hit = &answer->hits.items[i];
            if (hit->rows >= q->options.min_count && needle__query_may_match(q, hit->min_ms, hit->max_ms) &&
                kept++ != i)
                answer->hits.items[kept - 1] = *hit;
        }
        answer->hits.count = kept;
        answer->skip = q->options.offset;
        answer->quota =
            q->options.limit || needle__query_has(q, NEEDLE_QUERY_HAS_LIMIT) ? q->options.limit : UINT64_MAX;
        if (kept == 0 || needle__query_has(q, NEEDLE_QUERY_COVERING_ONLY))
            continue;

        ranked *hits = needle__arena_alloc(&q->arena, kept, sizeof *hits);
        if (!hits)
            return needle__no_memory(err);
        rank(q, &answer->hits, hits);
        NEEDLE__TRY(select_answer(q, answer, hits, &room, err));
    }
    return NEEDLE_OK;
}
