#include "query/recount_rows.h"

#include <assert.h>

#include "base/memory.h"
#include "query/bounds.h"
#include "query/filter.h"

needle_status needle__recount_allocate(needle_query *q, needle__answer *answer, needle_error *err)
{
    if (!answer->recounts)
        answer->recounts = needle__arena_alloc(&q->arena, answer->hits.count, sizeof *answer->recounts);
    return answer->recounts ? NEEDLE_OK : needle__no_memory(err);
}

needle_status needle__recount_add(needle_query *q, needle__answer *answer, const needle__hit *hit,
                                  uint64_t rows, uint64_t matching, needle_error *err)
{
    assert(!hit->covering || matching == 0);
    answer->judged += rows;
    if (needle__query_all_match(q, answer, hit))
        return NEEDLE_OK;
    NEEDLE__TRY(needle__recount_allocate(q, answer, err));
    needle__recount *r = &answer->recounts[hit - answer->hits.items];
    if (r->seen < hit->rows) { /* unless an early report had it read already */
        r->seen += rows;
        r->rows += matching;
    }
    return NEEDLE_OK;
}

bool needle__recount_is_input(const needle__covering_source *source, size_t column)
{
    needle__column_role role = source->settings->columns[column].role;
    return source->paths[column].field && (role == NEEDLE__ROLE_INPUT || role == NEEDLE__ROLE_TIME);
}

/* Finds the aggregates' columns in `held`. False if the query does not decode them all. */
static bool find_inputs(const needle_query *q, const needle__column **columns)
{
    const needle__covering_source *source = &q->provider.aggregates;
    for (size_t i = 0; i < source->settings->column_count; i++) {
        columns[i] = NULL;
        if (!needle__recount_is_input(source, i))
            continue;
        needle__path path = source->paths[i];
        ptrdiff_t slot = needle__shape_find(&q->shape, path.steps[0]);
        if (slot < 0)
            return false;
        path.steps[0] = (uint32_t)slot;
        columns[i] = needle__column_at(&q->held, &path);
    }
    return true;
}

needle_status needle__recount_keep(needle_query *q, needle__bytes stored, needle__recount *r,
                                   needle_error *err)
{
    r->stored = (needle__bytes){needle__arena_copy(&q->arena, stored.next, stored.left), stored.left};
    return r->stored.next ? NEEDLE_OK : needle__no_memory(err);
}

static needle_status aggregate(needle_query *q, const needle__hit *hit, const needle__column *const *columns,
                               size_t first, needle__recount *r, needle__buf *scratch, needle_error *err)
{
    const needle__settings *settings = q->provider.aggregates.settings;
    if (!r->running) {
        r->running = needle__arena_alloc(&q->arena, 1, needle__covering_size(settings));
        if (!r->running)
            return needle__no_memory(err);
        r->running->times = NEEDLE__NO_TIMES;
    }
    for (size_t end; first < q->held.length; first = end + 1) {
        end = first;
        while (end < q->held.length && q->matches.data[end])
            end++;
        r->rows += end - first;
        if (end > first)
            NEEDLE__TRY(needle__covering_add(settings, r->running, columns, first, end - first, &q->arena,
                                             scratch, err));
    }
    if (r->seen < hit->rows)
        return NEEDLE_OK;
    scratch->size = 0;
    needle__covering_encode(settings, r->running, scratch);
    NEEDLE__TRY(needle__buf_status(scratch, err));
    return needle__recount_keep(q, needle__buf_bytes(scratch), r, err);
}

needle_status needle__recount_rows(needle_query *q, const needle__unit *unit, size_t first, needle_error *err)
{
    const needle__column *columns[NEEDLE__RECOUNT_COLUMNS];
    if (q->sieved || needle__query_all_match(q, unit->answer, unit->hit) ||
        (unit->hit->covering && !find_inputs(q, columns)))
        return NEEDLE_OK;
    NEEDLE__TRY(needle__filter_held(q, unit->answer, true, err));
    NEEDLE__TRY(needle__recount_allocate(q, unit->answer, err));
    needle__recount *r = &unit->answer->recounts[unit->hit - unit->answer->hits.items];
    if (r->seen == unit->hit->rows) /* an early report had it read already */
        return NEEDLE_OK;
    r->seen += q->held.length - first;
    if (unit->hit->covering) {
        needle__buf scratch = {0};
        needle_status st = aggregate(q, unit->hit, columns, first, r, &scratch, err);
        needle__buf_release(&scratch);
        return st;
    }
    for (size_t row = first; row < q->held.length; row++)
        r->rows += q->matches.data[row];
    return NEEDLE_OK;
}
