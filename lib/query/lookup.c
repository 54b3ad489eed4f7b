#include "query/lookup.h"

#include "auth/scope.h"
#include "index/format/covering.h"
#include "index/read/catch_up.h"
#include "index/read/find.h"
#include "index/read/find_included.h"
#include "query/dimension.h"
#include "query/filter.h"
#include "query/key_filter.h"
#include "query/key_values.h"
#include "query/query.h"
#include "query/repeats.h"
#include "query/rerun.h"
#include "query/spelling.h"

static needle_status parse_table_key(const void *context, needle_text text, bool exact, needle__buf *out,
                                     needle_error *err)
{
    const needle__table *table = context;
    const needle__field *parts[NEEDLE__MAX_KEY_PARTS];
    for (size_t k = 0; k < table->key_count; k++)
        parts[k] = table->keys[k].field;
    if (exact)
        return needle__key_parse_exact(parts, table->key_count, text, out, err);
    return needle__key_parse(parts, table->key_count, text, out, err);
}

static needle_status find_intervals(needle_query *q, const needle__dimension *dimension,
                                    const needle_text *keys, size_t key_count, needle_error *err)
{
    const needle__key_interval *intervals;
    NEEDLE__TRY(needle__query_prepare_dimension(q, dimension, keys, key_count, &intervals, err));
    for (size_t i = 0; i < q->answer_count; i++)
        NEEDLE__TRY(needle__snapshot_find_range(q->provider.self, dimension, &intervals[i], &q->arena,
                                                &q->answers[i].hits, &q->control, err));
    return NEEDLE_OK;
}

/* `prefix` is the answer's leading parts, or if `whole` all its parts. Either way it gets only counts. */
static needle_status find_leading(needle_query *q, needle__answer *answer, const needle__buf *prefix,
                                  bool whole, needle_error *err)
{
    needle__key_interval interval = {.low = needle__buf_bytes(prefix)};
    if (whole) {
        NEEDLE__TRY(needle__snapshot_find(q->provider.self, NULL, &interval.low, 1, &q->arena, &answer->hits,
                                          &q->control, err));
        for (size_t i = 0; i < answer->hits.count; i++)
            answer->hits.items[i].covering = NULL;
        return NEEDLE_OK;
    }
    if (!needle__key_interval_of_prefix(&q->arena, interval.low, &interval))
        return needle__no_memory(err);
    return needle__snapshot_find_range(q->provider.self, NULL, &interval, &q->arena, &answer->hits,
                                       &q->control, err);
}

static needle_status find_by_leading_parts(needle_query *q, const needle_text *keys, size_t key_count,
                                           needle_error *err)
{
    static const needle__field text = {.name = "", .type = NEEDLE__UTF8};
    static const needle__dimension as_typed = {.path.field = &text};
    const needle__table *table = q->provider.table;
    if (table->key_count == 1)
        return needle__fail(err, NEEDLE_EINVAL,
                            "a prefix needs a sorted dimension, or a key of several columns");
    NEEDLE__TRY(needle__query_prepare(q, &as_typed, keys, key_count, err));
    const needle__field *parts[NEEDLE__MAX_KEY_PARTS];
    for (size_t k = 0; k < table->key_count; k++)
        parts[k] = table->keys[k].field;
    needle__buf prefix = {0};
    needle_status st = NEEDLE_OK;
    for (size_t i = 0; st == NEEDLE_OK && i < key_count; i++) {
        size_t given;
        prefix.size = 0;
        st = needle__key_parse_leading(parts, table->key_count, q->answers[i].text, &prefix, &given, err);
        if (st == NEEDLE_OK)
            st = find_leading(q, &q->answers[i], &prefix, given == table->key_count, err);
    }
    needle__buf_release(&prefix);
    return st;
}

/* Covering values alone need rows only for time bounds or a filter. The columns of the time and of the
 * aggregates are always included, so only the filter's matter then. */
static needle_status find_included(needle_query *q, const needle__bytes *keys, needle__hits *hits,
                                   size_t count, needle_error *err)
{
    needle__columns columns = {q->shape.columns, q->shape.work.child_count};
    if (needle__query_has(q, NEEDLE_QUERY_COVERING_ONLY)) {
        if (!q->bounded && !q->filter)
            return NEEDLE_OK;
        columns = needle__filter_columns(q);
    }
    needle__included_request request = {keys, hits, count, columns.items, columns.count};
    return needle__snapshot_find_included(q->provider.self, &request, &q->arena, &q->control, err);
}

/* A hit has all of its rows or none, unless it joins the rows of several keys. Only then must `min_count`,
 * which chooses files before any is planned, wait for the keys to be read. */
static needle_status confirm_keys(needle_query *q, const needle__key_source *source, needle_error *err)
{
    bool unconfirmed = false, mixed = false;
    for (const needle__answer *answer = q->answers; answer < q->answers + q->answer_count; answer++) {
        for (size_t i = 0; i < answer->hits.count; i++) {
            unconfirmed |= answer->hits.items[i].unconfirmed;
            mixed |= answer->hits.items[i].mixed;
        }
    }
    if (mixed && q->options.min_count > 1)
        return needle__query_confirm(q, source, NULL, err);
    return unconfirmed ? needle__key_filter_add(q, source, err) : NEEDLE_OK;
}

static needle_status find_keys(needle_query *q, const needle__dimension *dimension, needle_error *err)
{
    needle__bytes *keys = needle__arena_alloc(&q->arena, q->answer_count, sizeof *keys);
    needle__hits *hits = needle__arena_alloc(&q->arena, q->answer_count, sizeof *hits);
    if (!keys || !hits)
        return needle__no_memory(err);
    NEEDLE__TRY(needle__repeats_mark(q, err));
    size_t count = 0;
    for (size_t i = 0; i < q->answer_count; i++) {
        if (!q->answers[i].repeats)
            keys[count++] = q->answers[i].key;
    }
    NEEDLE__TRY(
        needle__snapshot_find(q->provider.self, dimension, keys, count, &q->arena, hits, &q->control, err));
    if (!dimension)
        NEEDLE__TRY(find_included(q, keys, hits, count, err));
    for (size_t i = 0; i < q->answer_count; i++) {
        if (!q->answers[i].repeats)
            q->answers[i].hits = *hits++;
    }
    return dimension ? NEEDLE_OK : confirm_keys(q, q->provider.table->key_sources, err);
}

static needle_status look_up(needle_query *q, const needle_text *keys, size_t key_count, needle_error *err)
{
    static const needle_text no_keys[1];
    const needle_query_options *o = &q->options;
    bool prefix = needle__query_has(q, NEEDLE_QUERY_PREFIX), spread = prefix || needle__query_is_range(q);
    NEEDLE__TRY(needle__query_check_keys(keys, key_count, err));
    needle__scope_lookup asked = {o->table,
                                  o->dimension || spread,
                                  needle__query_has(q, NEEDLE_QUERY_NO_VERIFY),
                                  keys,
                                  key_count,
                                  parse_table_key,
                                  q->provider.table};
    NEEDLE__TRY(needle__scope_admit(o->scope, &asked, err));
    if (o->namespace_id.data)
        return needle__fail(err, NEEDLE_EINVAL, "an index has no namespaces; only the tables of a lake do");

    const needle__dimension *dimension;
    NEEDLE__TRY(needle__query_find_dimension(q, key_count, &dimension, err));
    if (!keys) /* to needle__query_prepare(), NULL means a range and not an empty list */
        keys = no_keys;
    if (spread)
        return dimension ? find_intervals(q, dimension, keys, key_count, err)
                         : find_by_leading_parts(q, keys, key_count, err);
    NEEDLE__TRY(needle__query_prepare(q, dimension, keys, key_count, err));
    q->shape.key_is_value &= !q->provider.table->key_is_derived;
    return find_keys(q, dimension, err);
}

static void release_snapshot(void *self)
{
    needle__snapshot_release(self);
}

static needle_status visit_covering(void *self, const needle__hit *hit, needle__covering_fn visit,
                                    void *context, needle_error *err)
{
    return needle__snapshot_covering(self, hit, visit, context, err);
}

needle__provider needle__snapshot_provider(needle__snapshot *snapshot)
{
    return (needle__provider){
        .table = needle__snapshot_table(snapshot),
        .store = needle__snapshot_store(snapshot),
        .cache = needle__snapshot_cache(snapshot),
        .owner = needle__snapshot_cache_owner(snapshot),
        .self = snapshot,
        .covering = visit_covering,
        .aggregates = needle__snapshot_covering_source(snapshot),
    };
}

static needle_status look_up_in(needle_query *q, needle__snapshot *snapshot, const needle_text *keys,
                                size_t key_count)
{
    q->provider = needle__snapshot_provider(needle__snapshot_retain(snapshot));
    q->provider.release = release_snapshot;
    NEEDLE__TRY(look_up(q, keys, key_count, &q->failure));
    return needle__query_make_units(q);
}

needle_status needle__snapshot_lookup(needle__snapshot *snapshot, const needle_text *keys, size_t key_count,
                                      const needle_query_options *opts, needle_query **out, needle_error *err)
{
    needle_query *q;
    *out = NULL;
    NEEDLE__TRY(needle__query_new(opts, &q, err));
    return needle__query_hand_over(q, look_up_in(q, snapshot, keys, key_count), out, err);
}

needle_status needle_index_lookup(needle_index *index, const needle_text *keys, size_t key_count,
                                  const needle_query_options *opts, needle_query **out, needle_error *err)
{
    NEEDLE__REQUIRE(out, err);
    *out = NULL;
    if (!index)
        return needle__fail(err, NEEDLE_EINVAL, "the index is NULL");
    needle_query *q;
    NEEDLE__TRY(needle__query_new(opts, &q, err));
    needle_query_options options = q->options;
    needle_status st;
    for (;; needle__query_reset(q, &options)) {
        needle__snapshot *snapshot = needle__snapshot_acquire(index);
        st = look_up_in(q, snapshot, keys, key_count);
        needle__snapshot_release(snapshot);
        if (st == NEEDLE_OK || !needle__index_catch_up(&(needle__stale_handle){index, q->provider.self}, 1,
                                                       &q->control, &st, &q->failure))
            break;
    }
    if (st == NEEDLE_OK && !needle__index_is_pinned(index))
        st = needle__rerun_arm(q, index, look_up_in, &q->failure);
    return needle__query_hand_over(q, st, out, err);
}
