#include "query/lookup.h"

#include "auth/scope.h"
#include "index/format/covering.h"
#include "index/read/find.h"
#include "index/read/find_included.h"
#include "query/filter.h"
#include "query/query.h"
#include "query/repeats.h"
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

static needle_status find_dimension(const needle__table *table, const char *name,
                                    const needle__dimension **out, needle_error *err)
{
    for (*out = table->dimensions; *out < table->dimensions + table->dimension_count; ++*out) {
        if (strcmp((*out)->name, name) == 0)
            return NEEDLE_OK;
    }
    needle__path path; /* files may spell the column in another case */
    (void)needle__field_resolve(table->schema, name, &path, NULL);
    for (*out = table->dimensions; *out < table->dimensions + table->dimension_count; ++*out) {
        if ((*out)->path.field == path.field)
            return NEEDLE_OK;
    }
    needle__buf names = {0};
    for (size_t i = 0; i < table->dimension_count; i++)
        needle__buf_printf(&names, "%s%s", i ? ", " : "", table->dimensions[i].name);
    needle__error_set(err, NEEDLE_EINVAL, "the index has no dimension \"%s\"; it has %s", name,
                      names.size ? needle__buf_string(&names) : "none");
    needle__buf_release(&names);
    return NEEDLE_EINVAL;
}

static needle_status find_range(needle_query *q, const needle__dimension *dimension, needle_error *err)
{
    const char *texts[] = {q->options.range_start, q->options.range_end};
    needle__bytes ends[2];
    if (!dimension)
        return needle__fail(err, NEEDLE_EINVAL, "a range needs a dimension");
    if (dimension->path.field->type == NEEDLE__INTERVAL)
        return needle__fail(err, NEEDLE_EINVAL,
                            "dimension \"%s\" holds intervals, which have no order and so no ranges",
                            dimension->name);
    if (!dimension->sorted)
        return needle__fail(err, NEEDLE_EINVAL,
                            "dimension \"%s\" is hashed; a range needs one indexed as \"%s:sorted\"",
                            dimension->name, dimension->name);
    for (size_t i = 0; i < 2; i++) {
        if (texts[i])
            NEEDLE__TRY(needle__query_parse_key(q, &dimension->path.field, 1,
                                                (needle_text){texts[i], strlen(texts[i])}, &ends[i], err));
    }
    return needle__snapshot_find_range(q->provider.self, dimension, texts[0] ? &ends[0] : NULL,
                                       texts[1] ? &ends[1] : NULL, &q->arena, &q->answers->hits, &q->control,
                                       err);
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
    return NEEDLE_OK;
}

static needle_status look_up(needle_query *q, const needle_text *keys, size_t key_count, needle_error *err)
{
    static const needle_text no_keys[1];
    const needle_query_options *o = &q->options;
    bool range = o->range_start || o->range_end;
    NEEDLE__TRY(needle__query_check_keys(keys, key_count, err));
    needle__scope_lookup asked = {
        o->table,        o->dimension || range, needle__query_has(q, NEEDLE_QUERY_NO_VERIFY), keys, key_count,
        parse_table_key, q->provider.table};
    NEEDLE__TRY(needle__scope_admit(o->scope, &asked, err));
    if (range && key_count > 0)
        return needle__fail(err, NEEDLE_EINVAL, "a range takes no key");
    if (o->namespace_id.data)
        return needle__fail(err, NEEDLE_EINVAL, "an index has no namespaces; only the tables of a lake do");

    const needle__dimension *dimension = NULL;
    if (o->dimension)
        NEEDLE__TRY(find_dimension(q->provider.table, o->dimension, &dimension, err));
    if (!keys) /* to needle__query_prepare(), NULL means a range and not an empty list */
        keys = no_keys;
    NEEDLE__TRY(needle__query_prepare(q, dimension, range ? NULL : keys, key_count, err));
    return range ? find_range(q, dimension, err) : find_keys(q, dimension, err);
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

needle_status needle__snapshot_lookup(needle__snapshot *snapshot, const needle_text *keys, size_t key_count,
                                      const needle_query_options *opts, needle_query **out, needle_error *err)
{
    needle_query *q;
    *out = NULL;
    NEEDLE__TRY(needle__query_new(opts, &q, err));
    q->provider = (needle__provider){
        .table = needle__snapshot_table(snapshot),
        .store = needle__snapshot_store(snapshot),
        .cache = needle__snapshot_cache(snapshot),
        .owner = needle__snapshot_cache_owner(snapshot),
        .self = needle__snapshot_retain(snapshot),
        .release = release_snapshot,
        .covering = visit_covering,
        .aggregates = needle__snapshot_covering_source(snapshot),
    };
    return needle__query_launch(q, look_up(q, keys, key_count, &q->failure), out, err);
}

needle_status needle_index_lookup(needle_index *index, const needle_text *keys, size_t key_count,
                                  const needle_query_options *opts, needle_query **out, needle_error *err)
{
    NEEDLE__REQUIRE(out, err);
    *out = NULL;
    if (!index)
        return needle__fail(err, NEEDLE_EINVAL, "the index is NULL");
    needle__snapshot *snapshot = needle__snapshot_acquire(index);
    needle_status st = needle__snapshot_lookup(snapshot, keys, key_count, opts, out, err);
    needle__snapshot_release(snapshot);
    return st;
}
