#include "query/recount.h"

#include <assert.h>

#include "base/memory.h"
#include "index/format/covering.h"

enum { MOST_COLUMNS = NEEDLE__MAX_KEY_PARTS + 1 + NEEDLE__MAX_DIMENSIONS + NEEDLE__MAX_AGGREGATES };

typedef struct needle__recount {
    uint64_t seen; /* of the hit's rows; the recount is done when that is all of them */
    uint64_t rows; /* of those, within the bounds */
    needle__covering *running;
    needle__bytes stored; /* `running` in the form of the index, once it is done */
} recount;

static needle_status make_recounts(needle_query *q, needle__answer *answer, needle_error *err)
{
    if (!answer->recounts)
        answer->recounts = needle__arena_alloc(&q->arena, answer->hits.count, sizeof *answer->recounts);
    return answer->recounts ? NEEDLE_OK : needle__no_memory(err);
}

/* Whether the aggregates read one of the settings' columns. */
static bool is_input(const needle__covering_source *source, size_t column)
{
    needle__role role = source->settings->columns[column].role;
    return source->paths[column].field && (role == NEEDLE__ROLE_INPUT || role == NEEDLE__ROLE_TIME);
}

/* Finds the aggregates' columns in `held`. False if the query does not decode them all. */
static bool find_inputs(const needle_query *q, const needle__column **columns)
{
    const needle__covering_source *source = &q->provider.aggregates;
    for (size_t i = 0; i < source->settings->column_count; i++) {
        columns[i] = NULL;
        if (!is_input(source, i))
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

static needle_status keep_stored(needle_query *q, needle__bytes stored, recount *r, needle_error *err)
{
    r->stored = (needle__bytes){needle__arena_copy(&q->arena, stored.next, stored.left), stored.left};
    return r->stored.next ? NEEDLE_OK : needle__no_memory(err);
}

static needle_status aggregate(needle_query *q, const needle__hit *hit, const needle__column *const *columns,
                               size_t first, recount *r, needle__buf *scratch, needle_error *err)
{
    const needle__settings *settings = q->provider.aggregates.settings;
    const needle__column *times = needle__column_at(&q->held, &q->shape.time);
    if (!r->running) {
        r->running = needle__arena_alloc(&q->arena, 1, needle__covering_size(settings));
        if (!r->running)
            return needle__no_memory(err);
        r->running->times = NEEDLE__NO_TIMES;
    }
    for (size_t end; first < q->held.length; first = end + 1) {
        end = first;
        while (end < q->held.length && needle__order_within_bounds(q, times, end))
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
    return keep_stored(q, needle__buf_bytes(scratch), r, err);
}

needle_status needle__recount_rows(needle_query *q, const needle__unit *unit, size_t first, needle_error *err)
{
    const needle__column *columns[MOST_COLUMNS];
    if (unit->hit->covering && !find_inputs(q, columns))
        return NEEDLE_OK;
    NEEDLE__TRY(make_recounts(q, unit->answer, err));
    recount *r = &unit->answer->recounts[unit->hit - unit->answer->hits.items];
    if (r->seen == unit->hit->rows) /* an early report had it read already */
        return NEEDLE_OK;
    r->seen += q->held.length - first;
    if (unit->hit->covering) {
        needle__buf scratch = {0};
        needle_status st = aggregate(q, unit->hit, columns, first, r, &scratch, err);
        needle__buf_release(&scratch);
        return st;
    }
    const needle__column *times = needle__column_at(&q->held, &q->shape.time);
    for (size_t row = first; row < q->held.length; row++)
        r->rows += needle__order_within_bounds(q, times, row);
    return NEEDLE_OK;
}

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
    const char *names[MOST_COLUMNS];
    needle_query_options wanted = {.columns = names};
    add_name(table, table->time, names, &wanted.column_count);
    for (size_t i = 0; q->by_key && source->settings && i < source->settings->column_count; i++) {
        if (is_input(source, i))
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
    const recount *done = from->recounts;
    NEEDLE__TRY(make_recounts(q, to, err));
    for (size_t i = 0; i < to->hits.count; i++) {
        if (!is_pending(q, to, i))
            continue;
        assert(done && done->seen == to->hits.items[i].rows);
        to->recounts[i] = (recount){.seen = done->seen, .rows = done->rows};
        if (done->stored.left > 0)
            NEEDLE__TRY(keep_stored(q, done->stored, &to->recounts[i], err));
        done++;
    }
    if (needle__query_has(q, NEEDLE_QUERY_COVERING_ONLY))
        to->files_touched += from->files_touched;
    to->traffic.bytes += from->traffic.bytes;
    to->traffic.requests += from->traffic.requests;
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
