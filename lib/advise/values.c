#include "advise/values.h"

#include "base/hash.h"
#include "base/memory.h"
#include "query/dimension.h"
#include "query/key_values.h"
#include "query/lookup.h"

enum { MOST_ROWS = 200 }; /* each may cost a request */

typedef struct {
    const needle__field *type;
    needle__arena *arena;
    needle_text *values; /* has room for NEEDLE__SURVEY_KEYS */
    size_t count;
    needle__buf text;
} drawing;

static needle_status keep_value(void *context, size_t hit, uint64_t row, needle__bytes value,
                                needle_error *err)
{
    (void)hit, (void)row;
    drawing *d = context;
    if (d->count == NEEDLE__SURVEY_KEYS)
        return NEEDLE_OK;
    d->text.size = 0;
    NEEDLE__TRY(needle__key_format(&d->type, 1, value, &d->text, err));
    NEEDLE__TRY(needle__buf_status(&d->text, err));
    const char *copy = needle__arena_copy(d->arena, d->text.data, d->text.size);
    if (!copy)
        return needle__no_memory(err);
    d->values[d->count++] = (needle_text){copy, d->text.size};
    return NEEDLE_OK;
}

/* Makes a hit of one row for each answer that has any. The key's hash picks the file and the row range. */
static needle_status choose_rows(needle_query *q, needle__hits *out, needle_error *err)
{
    *out = (needle__hits){needle__arena_alloc(&q->arena, q->answer_count, sizeof *out->items), 0};
    needle__row_range *rows = needle__arena_alloc(&q->arena, q->answer_count, sizeof *rows);
    if (!out->items || !rows)
        return needle__no_memory(err);
    for (const needle__answer *answer = q->answers; answer < q->answers + q->answer_count; answer++) {
        if (answer->hits.count == 0)
            continue;
        uint64_t hash = needle__hash(answer->key.next, answer->key.left, 1);
        needle__hit hit = *needle__hit_origin(&answer->hits.items[hash % answer->hits.count]);
        rows[out->count] = (needle__row_range){hit.row_ranges[(hash >> 32) % hit.range_count].first, 1};
        hit.row_ranges = &rows[out->count];
        hit.range_count = hit.rows = 1;
        hit.covering = NULL;
        out->items[out->count++] = hit;
    }
    return NEEDLE_OK;
}

static needle_status read_values(needle_query *q, const char *name, drawing *d, needle_error *err)
{
    const needle__dimension *dimension;
    needle__hits hits;
    q->options.dimension = name;
    NEEDLE__TRY(needle__query_find_dimension(q, q->answer_count, &dimension, err));
    NEEDLE__TRY(choose_rows(q, &hits, err));
    d->type = dimension->path.field;
    needle__key_values_request request = {&q->provider, dimension->source, NULL, &q->control, NULL};
    return needle__key_values_read(&request, hits, keep_value, d, err);
}

needle_status needle__workload_draw_values(needle__workload *workload, needle__arena *arena,
                                           needle_error *err)
{
    drawing d = {.arena = arena, .values = needle__arena_alloc(arena, NEEDLE__SURVEY_KEYS, sizeof *d.values)};
    if (!d.values)
        return needle__no_memory(err);
    needle_query_options options = {
        .struct_size = sizeof options, .flags = NEEDLE_QUERY_COVERING_ONLY, .hooks = workload->options.hooks};
    needle_query *q;
    NEEDLE__TRY(needle__snapshot_lookup(workload->snapshot, workload->keys,
                                        NEEDLE__MIN(workload->key_count, MOST_ROWS), &options, &q, err));
    needle_status st = read_values(q, workload->options.dimension, &d, err);
    needle_query_close(q);
    needle__buf_release(&d.text);
    workload->keys = d.values;
    workload->key_count = d.count;
    return st;
}
