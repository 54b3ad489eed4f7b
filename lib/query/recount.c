#include "query/recount.h"

#include <assert.h>

#include "base/memory.h"
#include "index/format/covering.h"
#include "query/decode.h"
#include "query/query.h"
#include "query/recount_rows.h"

static bool is_pending(const needle_query *q, const needle__answer *answer, size_t number)
{
    const needle__hit *hit = &answer->hits.items[number];
    return !needle__query_all_match(q, hit) &&
           (!answer->recounts || answer->recounts[number].seen < hit->rows);
}

static size_t count_pending(const needle_query *q, const needle__answer *answer)
{
    size_t count = 0;
    for (size_t i = 0; i < answer->hits.count; i++)
        count += is_pending(q, answer, i);
    return count;
}

static void add_name(const needle__table *table, const needle__path *path, const char **names, size_t *count)
{
    const char *name = table->schema->children[path->steps[0]].name;
    for (size_t i = 0; i < *count; i++) {
        if (names[i] == name)
            return;
    }
    names[(*count)++] = name;
}

/* Makes `second` read, within the bounds of `q`, only the time column and the aggregates' columns. */
static needle_status shape_second(const needle_query *q, needle_query *second, needle_error *err)
{
    const needle__table *table = q->provider.table;
    const needle__covering_source *source = &q->provider.aggregates;
    const char *names[NEEDLE__RECOUNT_COLUMNS];
    needle_query_options wanted = {.columns = names};
    add_name(table, table->time, names, &wanted.column_count);
    for (size_t i = 0; q->by_key && source->settings && i < source->settings->column_count; i++) {
        if (needle__recount_is_input(source, i))
            add_name(table, &source->paths[i], names, &wanted.column_count);
    }
    second->provider = q->provider;
    second->provider.release = NULL;
    second->control = q->control;
    second->by_key = q->by_key;
    second->bounded = true;
    second->unit_ns = q->unit_ns;
    second->since_ns = q->since_ns;
    second->until_ns = q->until_ns;
    second->shape.key_is_value = q->shape.key_is_value;
    return needle__shape_init(&second->shape, &second->arena, table, &wanted, true, err);
}

static needle_status copy_pending(const needle_query *q, const needle__answer *from, needle__arena *arena,
                                  needle__answer *to, needle_error *err)
{
    *to = (needle__answer){.text = from->text, .key = from->key};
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
    second->answer_count = count;
    second->answers = needle__arena_alloc(&second->arena, count, sizeof *second->answers);
    if (!second->answers)
        return needle__no_memory(err);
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

/* Whether decoding has left no more rows to count in passing, for any answer. */
static bool has_ended(const needle_query *q)
{
    return q->next_unit >= q->unit_count;
}

needle_status needle__recount_finish(needle_query *q, needle__answer *answer, needle_error *err)
{
    if (!q->bounded || count_pending(q, answer) == 0)
        return NEEDLE_OK;
    /* The later answers are read along where they can be, so that they share its waves. */
    size_t count = has_ended(q) ? (size_t)(q->answers + q->answer_count - answer) : 1;
    needle_query_options options = {.struct_size = sizeof options,
                                    .goal = q->options.goal,
                                    .flags = q->options.flags & NEEDLE_QUERY_NO_VERIFY};
    needle_query *second;
    NEEDLE__TRY(needle__query_new(&options, &second, err));
    needle_status st = run_second(q, answer, count, second, err);
    needle_query_close(second);
    q->started |= st != NEEDLE_OK; /* the failure may name a file, as one of decoding does */
    return st;
}

needle__hit needle__recount_hit(const needle_query *q, const needle__answer *answer, size_t number)
{
    needle__hit hit = answer->hits.items[number];
    if (needle__query_all_match(q, &hit))
        return hit;
    assert(!is_pending(q, answer, number));
    hit.rows = answer->recounts[number].rows;
    if (hit.covering)
        hit.covering = &answer->recounts[number].stored;
    return hit;
}
