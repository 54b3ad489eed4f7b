#include "query/dimension.h"

#include "column/names.h"
#include "query/query.h"

static bool is_called(const needle__dimension *dimension, const char *name, bool exactly)
{
    if (exactly)
        return strcmp(dimension->name, name) == 0;
    return needle__name_alike(dimension->name, name);
}

/* Files may spell a column in another case. A column of that very name is another column, though. */
static needle_status find_named(const needle__table *table, const char *name, const needle__dimension **out,
                                needle_error *err)
{
    const needle__dimension *end = table->dimensions + table->dimension_count;
    for (*out = table->dimensions; *out < end; ++*out) {
        if (is_called(*out, name, true))
            return NEEDLE_OK;
    }
    needle__path path;
    bool is_column = needle__field_resolve(table->schema, name, &path, NULL) == NEEDLE_OK;
    if (is_column)
        needle__key_path_enter_lists(&path);
    for (*out = table->dimensions; *out < end; ++*out) {
        if (is_called(*out, name, false) && (!is_column || (*out)->path.field == path.field))
            return NEEDLE_OK;
    }
    needle__buf names = {0};
    for (size_t i = 0; i < table->dimension_count; i++)
        needle__buf_printf(&names, "%s%s", i ? ", " : "", table->dimensions[i].name);
    needle__error_set(err, NEEDLE_EINVAL, "the %s has no dimension \"%s\"; it has %s",
                      table->key_sources ? "index" : "table", name,
                      names.size ? needle__buf_string(&names) : "none");
    needle__buf_release(&names);
    return NEEDLE_EINVAL;
}

needle_status needle__query_find_dimension(const needle_query *q, size_t key_count,
                                           const needle__dimension **out, needle_error *err)
{
    bool range = needle__query_is_range(q), prefix = needle__query_has(q, NEEDLE_QUERY_PREFIX);
    *out = NULL;
    if (range && (key_count > 0 || prefix))
        return needle__fail(err, NEEDLE_EINVAL, "a range takes no %s", prefix ? "prefix" : "key");
    if (!q->options.dimension)
        return range ? needle__fail(err, NEEDLE_EINVAL, "a range needs a dimension") : NEEDLE_OK;
    NEEDLE__TRY(find_named(q->provider.table, q->options.dimension, out, err));

    const char *name = (*out)->name;
    const needle__field *type = (*out)->path.field;
    if (range && type->type == NEEDLE__INTERVAL)
        return needle__fail(err, NEEDLE_EINVAL,
                            "dimension \"%s\" holds intervals, which have no order and so no ranges", name);
    if (prefix && !needle__field_is_bytes(type) && type->type != NEEDLE__NULL)
        return needle__fail(err, NEEDLE_EINVAL,
                            "dimension \"%s\" holds no text, and so has no prefixes; ask for a range", name);
    if ((range || prefix) && !(*out)->sorted)
        return needle__fail(err, NEEDLE_EINVAL,
                            "dimension \"%s\" is hashed; a %s needs one indexed as \"%s:sorted\"", name,
                            range ? "range" : "prefix", name);
    return NEEDLE_OK;
}

static needle_status read_range(needle_query *q, const needle__field *type, needle__key_interval *out,
                                needle_error *err)
{
    const char *texts[] = {q->options.range_start, q->options.range_end};
    needle__bytes ends[2] = {0};
    for (size_t i = 0; i < 2; i++) {
        if (texts[i])
            NEEDLE__TRY(needle__query_parse_key(q, &type, 1, (needle_text){texts[i], strlen(texts[i])},
                                                &ends[i], err));
    }
    *out = (needle__key_interval){.low = ends[0]};
    return !texts[1] || needle__key_interval_through(&q->arena, ends[1], out) ? NEEDLE_OK
                                                                              : needle__no_memory(err);
}

needle_status needle__query_prepare_dimension(needle_query *q, const needle__dimension *dimension,
                                              const needle_text *keys, size_t key_count,
                                              const needle__key_interval **out, needle_error *err)
{
    bool range = needle__query_is_range(q), prefix = needle__query_has(q, NEEDLE_QUERY_PREFIX);
    if (!keys && !range)
        return needle__fail(err, NEEDLE_EINVAL, "a scan of a dimension needs a range");
    NEEDLE__TRY(needle__query_prepare(q, dimension, range ? NULL : keys, key_count, err));
    needle__key_interval *intervals = needle__arena_alloc(&q->arena, q->answer_count, sizeof *intervals);
    *out = intervals;
    if (!intervals)
        return needle__no_memory(err);
    if (range)
        return read_range(q, dimension->path.field, intervals, err);
    for (size_t i = 0; i < q->answer_count; i++) {
        needle__bytes key = intervals[i].low = q->answers[i].key;
        if (prefix ? !needle__key_interval_of_prefix(&q->arena, key, &intervals[i])
                   : !needle__key_interval_through(&q->arena, key, &intervals[i]))
            return needle__no_memory(err);
    }
    return NEEDLE_OK;
}
