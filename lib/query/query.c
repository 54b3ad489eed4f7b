#include "query/query.h"

#include "auth/scope.h"
#include "base/memory.h"
#include "base/options.h"
#include "base/system.h"
#include "query/cache/row_cache.h"
#include "query/filter.h"
#include "query/join.h"
#include "query/lookahead.h"
#include "query/repeats.h"
#include "query/select/paging.h"
#include "query/select/select.h"
#include "query/select/sieve.h"
#include "query/sweep/sweep.h"
#include "query/wave.h"

enum { KNOWN_FLAGS = NEEDLE_QUERY_KEEP_MISSING * 2 - 1 };

static void begin(needle_query *q, const needle_query_options *o)
{
    q->options = *o;
    q->control.other_traffic = &q->index_traffic;
    q->rows_left = o->max_rows ? o->max_rows : UINT64_MAX;
}

needle_status needle__query_new(const needle_query_options *opts, needle_query **out, needle_error *err)
{
    needle_query_options o;
    needle__control control;
    *out = NULL;
    NEEDLE__TRY(NEEDLE__OPTIONS(&o, opts, err));
    NEEDLE__TRY(needle__flags_check(o.flags, KNOWN_FLAGS, err));
    NEEDLE__TRY(needle__text_check(o.namespace_id, "the namespace", err));
    if (o.flags & NEEDLE_QUERY_COVERING_ONLY && o.flags & NEEDLE_QUERY_NO_FILE_LISTS)
        return needle__fail(err, NEEDLE_EINVAL,
                            "covering values are a list of files, so a lookup that asks only for them cannot "
                            "leave the file lists out");
    if (o.order > NEEDLE_ORDER_DESC ||
        (o.goal > NEEDLE_PLAN_FEWEST_ROUNDS && o.goal != NEEDLE__PLAN_AS_REMOTE))
        return needle__fail(err, NEEDLE_EINVAL,
                            "the query's order or goal has a value that libneedle %s does not know",
                            needle_version());
    NEEDLE__TRY(needle__control_init(&control, o.hooks, o.timeout_ms, err));
    needle_query *q = needle__calloc(1, sizeof *q);
    if (!q)
        return needle__no_memory(err);
    o.flags |= needle__scope_confined(o.scope) ? NEEDLE_QUERY_HIDE_PATHS : 0;
    q->control = control;
    q->started_ns = needle__monotonic_ns();
    begin(q, &o);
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

/* The columns that a query reads and may not return: the filter's, and those that a view's cursor hashes. */
static needle_status list_other_columns(needle_query *q, needle__columns *out, needle_error *err)
{
    *out = needle__filter_columns(q);
    size_t group_keys = needle__paging_wanted(&q->options) ? q->provider.group_key_count : 0;
    if (group_keys == 0)
        return NEEDLE_OK;
    size_t *columns = needle__arena_alloc(&q->arena, group_keys + out->count, sizeof *columns);
    if (!columns)
        return needle__no_memory(err);
    for (size_t i = 0; i < group_keys + out->count; i++)
        columns[i] = i < group_keys ? i : out->items[i - group_keys];
    *out = (needle__columns){columns, group_keys + out->count};
    return NEEDLE_OK;
}

static needle_status make_shape(needle_query *q, needle_error *err)
{
    needle__columns output, others;
    NEEDLE__TRY(needle__columns_resolve(&q->arena, q->provider.table, &q->options, &output, err));
    NEEDLE__TRY(list_other_columns(q, &others, err));
    return needle__shape_init(&q->shape, &q->arena, q->provider.table, output, others,
                              q->bounded || q->options.order != NEEDLE_ORDER_STORED, err);
}

needle_status needle__query_prepare(needle_query *q, const needle__dimension *dimension,
                                    const needle_text *keys, size_t key_count, needle_error *err)
{
    const needle__table *table = q->provider.table;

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
    NEEDLE__TRY(needle__filter_compile(q, err));
    NEEDLE__TRY(needle__bounds_read(q, err));
    NEEDLE__TRY(make_shape(q, err));
    NEEDLE__TRY(needle__join_init(q, err));
    return needle__paging_begin(q, err);
}

needle_status needle__query_make_units(needle_query *q)
{
    NEEDLE__TRY(needle__repeats_share_hits(q, &q->failure));
    return needle__query_select(q, &q->failure);
}

needle_status needle__query_launch(needle_query *q, needle_status st, needle_query **out, needle_error *err)
{
    return needle__query_hand_over(q, st == NEEDLE_OK ? needle__query_make_units(q) : st, out, err);
}

needle_status needle__query_hand_over(needle_query *q, needle_status st, needle_query **out,
                                      needle_error *err)
{
    st = needle__query_leave(q, st, err);
    *out = st == NEEDLE_OK ? q : NULL;
    if (st != NEEDLE_OK)
        needle_query_close(q);
    return st;
}

needle_status needle_query_cursor(needle_query *q, char **cursor, needle_error *err)
{
    NEEDLE__REQUIRE(cursor, err);
    *cursor = NULL;
    NEEDLE__TRY(needle__query_enter(q, err));
    if (!q->ended)
        return needle__fail(err, NEEDLE_EINVAL, "a query has a cursor only once it has given all its rows");
    needle__buf text = {0};
    if (!needle__paging_cursor(q, q->answers, q->answer_count, &text))
        return NEEDLE_OK;
    return needle__buf_finish(&text, cursor, err);
}

static void release_work(needle_query *q)
{
    needle__sweep_close(q);
    needle__sieve_close(q->sieve);
    needle__lookahead_close(q);
    needle__row_cache_leave(q);
    needle__reader_give_back(q->reader);
    needle__read_wave_release(&q->wave);
    needle__column_release(&q->out);
    needle__column_release(&q->ahead);
    needle__column_release(&q->held);
    needle__buf_release(&q->matches);
    needle__buf_release(&q->picks);
    needle__buf_release(&q->slice_ranges);
    free(q->answer_rows);
    free(q->units);
    if (q->provider.release)
        q->provider.release(q->provider.self);
}

void needle__query_reset(needle_query *q, const needle_query_options *options)
{
    release_work(q);
    *q = (needle_query){
        .arena = q->arena, .control = q->control, .started_ns = q->started_ns, .rerun = q->rerun};
    begin(q, options);
}

void needle_query_close(needle_query *q)
{
    if (!q)
        return;
    release_work(q);
    if (q->rerun)
        q->rerun->release(q->rerun);
    needle__arena_release(&q->arena);
    free(q);
}
