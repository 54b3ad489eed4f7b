#include "query/query.h"

#include "auth/scope.h"
#include "base/memory.h"
#include "base/options.h"
#include "base/system.h"
#include "column/text.h"
#include "query/sweep.h"
#include "query/wave.h"

enum { KNOWN_FLAGS = NEEDLE_QUERY_NO_FILE_LISTS * 2 - 1 };

needle_status needle__query_new(const needle_query_options *opts, needle_query **out, needle_error *err)
{
    needle_query_options o;
    needle__control control;
    *out = NULL;
    NEEDLE__TRY(NEEDLE__OPTIONS(&o, opts, err));
    NEEDLE__TRY(needle__flags_check(o.flags, KNOWN_FLAGS, err));
    NEEDLE__TRY(needle__text_check(o.namespace_id, "the namespace", err));
    if (o.order > NEEDLE_ORDER_DESC || o.goal > NEEDLE_PLAN_FEWEST_ROUNDS)
        return needle__fail(err, NEEDLE_EINVAL,
                            "the query's order or goal has a value that libneedle %s does not know",
                            needle_version());
    NEEDLE__TRY(needle__control_init(&control, o.hooks, o.timeout_ms, err));
    needle_query *q = needle__calloc(1, sizeof *q);
    if (!q)
        return needle__no_memory(err);
    o.flags |= needle__scope_confined(o.scope) ? NEEDLE_QUERY_HIDE_PATHS : 0;
    q->options = o;
    q->control = control;
    q->control.other_traffic = &q->index_traffic;
    q->started_ns = needle__monotonic_ns();
    q->rows_left = o.max_rows ? o.max_rows : UINT64_MAX;
    *out = q;
    return NEEDLE_OK;
}

needle_status needle__query_check_keys(const needle_text *keys, size_t key_count, needle_error *err)
{
    for (size_t i = 0; i < key_count; i++) {
        if (!keys || (!keys[i].data && keys[i].size > 0))
            return needle__fail(err, NEEDLE_EINVAL, "a key is NULL");
    }
    return NEEDLE_OK;
}

needle_status needle__query_parse_key(needle_query *q, const needle__field *const *parts, size_t part_count,
                                      needle_text text, needle__bytes *out, needle_error *err)
{
    needle__buf key = {0};
    needle_status st = needle__key_parse(parts, part_count, text, &key, err);
    *out =
        (needle__bytes){st == NEEDLE_OK ? needle__arena_copy(&q->arena, key.data, key.size) : NULL, key.size};
    if (st == NEEDLE_OK && (!out->next || key.failed))
        st = needle__no_memory(err);
    needle__buf_release(&key);
    return st;
}

static needle_status read_time_options(needle_query *q, needle_error *err)
{
    const needle_query_options *o = &q->options;
    q->bounded = o->since || o->until;
    if (!q->bounded && o->order == NEEDLE_ORDER_STORED)
        return NEEDLE_OK;
    if (!q->provider.table->time)
        return needle__fail(err, NEEDLE_EINVAL,
                            "time bounds and ordering need a time column, and this table has none; one is "
                            "named when the index or table is created");
    const needle__table *table = q->provider.table;
    q->unit_ns = table->time_unit_ns ? table->time_unit_ns : needle__time_unit_ns(table->time->field);
    q->until_ns = (__int128)1 << 120;
    q->since_ns = -q->until_ns;
    if (o->since)
        NEEDLE__TRY(needle__text_parse_bound(o->since, false, &q->since_ns, err));
    return o->until ? needle__text_parse_bound(o->until, true, &q->until_ns, err) : NEEDLE_OK;
}

needle_status needle__query_prepare(needle_query *q, const needle__dimension *dimension,
                                    const needle_text *keys, size_t key_count, needle_error *err)
{
    const needle__table *table = q->provider.table;
    NEEDLE__TRY(read_time_options(q, err));
    NEEDLE__TRY(needle__shape_init(&q->shape, &q->arena, table, &q->options,
                                   q->bounded || q->options.order != NEEDLE_ORDER_STORED, err));

    /* An unverified file may hold other keys, so there the key is read and checked, and nothing is cached. */
    bool verified = !needle__query_has(q, NEEDLE_QUERY_NO_VERIFY);
    q->by_key = keys && !dimension;
    q->shape.key_is_value = q->by_key && verified;
    q->provider.cache = verified ? q->provider.cache : NULL;

    q->answer_count = keys ? key_count : 1;
    q->answers = needle__arena_alloc(&q->arena, q->answer_count, sizeof *q->answers);
    if (!q->answers)
        return needle__no_memory(err);
    const needle__field *parts[NEEDLE__MAX_KEY_PARTS];
    size_t part_count = dimension ? 1 : table->key_count;
    for (size_t k = 0; k < part_count; k++)
        parts[k] = dimension ? dimension->path.field : table->keys[k].field;
    for (size_t i = 0; keys && i < key_count; i++) {
        needle__answer *answer = &q->answers[i];
        answer->text = (needle_text){needle__arena_copy(&q->arena, keys[i].data, keys[i].size), keys[i].size};
        if (!answer->text.data)
            return needle__no_memory(err);
        NEEDLE__TRY(needle__query_parse_key(q, parts, part_count, answer->text, &answer->key, err));
    }
    return NEEDLE_OK;
}

needle_status needle__query_launch(needle_query *q, needle_status st, needle_query **out, needle_error *err)
{
    if (st == NEEDLE_OK)
        st = needle__query_select(q, &q->failure);
    st = needle__query_leave(q, st, err);
    *out = st == NEEDLE_OK ? q : NULL;
    if (st != NEEDLE_OK)
        needle_query_close(q);
    return st;
}

void needle_query_close(needle_query *q)
{
    if (!q)
        return;
    needle__sweep_close(q);
    needle__reader_give_back(q->reader);
    needle__read_wave_release(&q->wave);
    needle__column_release(&q->out);
    needle__column_release(&q->ahead);
    needle__column_release(&q->held);
    needle__buf_release(&q->picks);
    needle__buf_release(&q->slice_ranges);
    free(q->answer_rows);
    free(q->units);
    if (q->provider.release)
        q->provider.release(q->provider.self);
    needle__arena_release(&q->arena);
    free(q);
}
