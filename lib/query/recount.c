#include "query/recount.h"

#include <assert.h>

#include "base/memory.h"
#include "index/format/covering.h"
#include "query/decode.h"
#include "query/filter.h"
#include "query/inner.h"
#include "query/key_filter.h"
#include "query/query.h"
#include "query/recount_rows.h"
#include "query/select/select.h"

bool needle__recount_withheld(const needle_query *q, const needle__answer *answer)
{
    if (!q->filter || q->covering_asked || needle__query_has(q, NEEDLE_QUERY_COVERING_ONLY) ||
        !(answer->truncated || answer->after))
        return false;
    return answer->judged < answer->hit_rows;
}

static bool is_pending(const needle_query *q, const needle__answer *answer, size_t number)
{
    const needle__hit *hit = &answer->hits.items[number];
    return !needle__query_all_match(q, answer, hit) && !needle__recount_withheld(q, answer) &&
           (!answer->recounts || answer->recounts[number].seen < hit->rows);
}

static size_t count_pending(const needle_query *q, const needle__answer *answer)
{
    size_t count = 0;
    for (size_t i = 0; i < answer->hits.count; i++)
        count += is_pending(q, answer, i);
    return count;
}

static bool has_aggregates(const needle_query *q)
{
    const needle__settings *settings = q->provider.aggregates.settings;
    return q->by_key && settings && settings->spec.covering;
}

/* Makes `second` read, within the bounds and the filter of `q`, only the columns that those and the
 * aggregates take. It returns none. */
static needle_status shape_second(const needle_query *q, needle_query *second, needle_error *err)
{
    const needle__covering_source *source = &q->provider.aggregates;
    needle__columns inputs = needle__filter_columns(q);
    size_t *columns =
        needle__arena_alloc(&second->arena, NEEDLE__RECOUNT_COLUMNS + inputs.count, sizeof *columns);
    size_t count = 0;
    if (!columns)
        return needle__no_memory(err);
    for (; count < inputs.count; count++)
        columns[count] = inputs.items[count];
    for (size_t i = 0; has_aggregates(q) && i < source->settings->column_count; i++) {
        if (needle__recount_is_input(source, i))
            columns[count++] = source->paths[i].steps[0];
    }
    second->recounting = true;
    second->filter = q->filter;
    second->bounded = q->bounded;
    second->unit_ns = q->unit_ns;
    second->since_ns = q->since_ns;
    return needle__shape_init(&second->shape, &second->arena, q->provider.table, (needle__columns){0},
                              (needle__columns){columns, count}, q->bounded, err);
}

static needle_status copy_pending(const needle_query *q, const needle__answer *from, needle__arena *arena,
                                  needle__answer *to, needle_error *err)
{
    *to = (needle__answer){
        .text = from->text, .key = from->key, .until_ns = from->until_ns, .bounded = from->bounded};
    to->hits.items = needle__arena_alloc(arena, count_pending(q, from), sizeof *to->hits.items);
    if (!to->hits.items)
        return needle__no_memory(err);
    for (size_t i = 0; i < from->hits.count; i++) {
        if (is_pending(q, from, i))
            to->hits.items[to->hits.count++] = from->hits.items[i];
    }
    return NEEDLE_OK;
}

static needle_status take_results(needle_query *q, const needle__answer *from, needle__answer *to,
                                  needle_error *err)
{
    const needle__recount *done = from->recounts;
    NEEDLE__TRY(needle__recount_allocate(q, to, err));
    for (size_t i = 0; i < to->hits.count; i++) {
        if (!is_pending(q, to, i))
            continue;
        assert(done && done->seen == to->hits.items[i].rows);
        to->recounts[i] = (needle__recount){.seen = done->seen, .rows = done->rows};
        if (done->stored.left > 0)
            NEEDLE__TRY(needle__recount_keep(q, done->stored, &to->recounts[i], err));
        done++;
    }
    if (needle__query_has(q, NEEDLE_QUERY_COVERING_ONLY))
        to->files_touched += from->files_touched;
    needle__traffic_add(&to->traffic, &from->traffic);
    return NEEDLE_OK;
}

static needle_status run_second(needle_query *q, needle__answer *answers, size_t count, needle_query *second,
                                needle_error *err)
{
    NEEDLE__TRY(shape_second(q, second, err));
    NEEDLE__TRY(needle__key_filter_add(second, q->key_filter, err));
    for (size_t i = 0; i < count; i++)
        NEEDLE__TRY(copy_pending(q, &answers[i], &second->arena, &second->answers[i], err));
    NEEDLE__TRY(needle__query_select(second, err));
    for (;;) {
        NEEDLE__TRY(needle__query_advance(second, err));
        if (second->out.length == 0)
            break;
        needle__column_clear(&second->out);
        second->answer_rows_count = 0;
    }
    for (size_t i = 0; i < count; i++)
        NEEDLE__TRY(take_results(q, &second->answers[i], &answers[i], err));
    return NEEDLE_OK;
}

needle_status needle__recount_finish(needle_query *q, needle__answer *answer, needle_error *err)
{
    if ((!q->bounded && !q->filter && !q->key_filter) || count_pending(q, answer) == 0)
        return NEEDLE_OK;
    /* The later answers are read along, so that they share its pages and waves. */
    size_t count = (size_t)(q->answers + q->answer_count - answer);
    needle_query *second;
    needle_status st = needle__inner_open(q, count, &second, err);
    if (st == NEEDLE_OK)
        st = run_second(q, answer, count, second, err);
    q->failed_plainly |= second && second->failed_plainly;
    needle_query_close(second);
    q->started |= st != NEEDLE_OK; /* the failure may name a file, as one of decoding does */
    return st;
}

needle__hit needle__recount_hit(const needle_query *q, const needle__answer *answer, size_t number)
{
    needle__hit hit = answer->hits.items[number];
    if (needle__query_all_match(q, answer, &hit))
        return hit;
    assert(!is_pending(q, answer, number));
    hit.rows = needle__recount_withheld(q, answer) ? 0 : answer->recounts[number].rows;
    if (hit.rows > 0 && hit.covering)
        hit.covering = &answer->recounts[number].stored;
    return hit;
}
