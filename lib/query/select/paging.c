#include "query/select/paging.h"

#include <inttypes.h>

#include "base/hash.h"
#include "base/json.h"
#include "base/memory.h"
#include "query/cursor/cursor_format.h"

bool needle__paging_wanted(const needle_query_options *o)
{
    return o->after || o->limit || o->max_rows || o->flags & NEEDLE_QUERY_HAS_LIMIT;
}

static uint64_t mix_number(uint64_t hash, __int128 number)
{
    return needle__hash(&number, sizeof number, hash);
}

static uint64_t mix_text(uint64_t hash, const char *text)
{
    return text ? needle__hash(text, strlen(text), hash) : hash + 1;
}

static uint64_t mix_column(uint64_t hash, const needle__table *table, const needle__field *field)
{
    return table->match == NEEDLE__BY_ID ? mix_number(hash, field->id) : mix_text(hash, field->name);
}

/* An index has a name only where a daemon serves it, and a cursor is good in any interface. */
static uint64_t fingerprint_options(const needle_query *q)
{
    const needle_query_options *o = &q->options;
    const needle__table *table = q->provider.table;
    const char *texts[] = {q->provider.immutable ? o->table : NULL, o->where, o->dimension, o->range_start,
                           o->range_end};
    uint64_t numbers[] = {o->order, o->min_count, o->flags & NEEDLE_QUERY_PREFIX, o->column_count};
    uint64_t hash = mix_number(needle__hash(numbers, sizeof numbers, 0), q->since_ns);
    for (size_t i = 0; i < NEEDLE__COUNT(texts); i++)
        hash = mix_text(hash, texts[i]);
    for (size_t i = 0; i < o->column_count; i++)
        hash = mix_column(hash, table, &q->shape.output.children[i]);
    for (size_t i = 0; i < table->key_count; i++)
        hash = mix_column(hash, table, table->keys[i].field);
    needle_text tenant = table->tenant ? table->tenant->text : o->namespace_id;
    return tenant.data ? needle__hash(tenant.data, tenant.size, hash) : hash;
}

static uint64_t fingerprint_keys(const needle_query *q, const needle__answer *first, size_t count)
{
    uint64_t hash = q->paging.fingerprint;
    for (const needle__answer *answer = first; answer < first + count; answer++)
        hash = mix_number(needle__hash(answer->key.next, answer->key.left, hash), answer->until_ns);
    return hash;
}

/* A table whose columns have ids may gain a column that has a value in old rows, so the hash of a row keeps
 * to the columns of the first page. In plain files a new column is null in old rows. */
static uint32_t digest_columns(const needle_query *q, uint64_t count)
{
    const needle__table *table = q->provider.table;
    uint64_t hash = 0;
    for (size_t i = 0; table->match == NEEDLE__BY_ID && i < count && i < q->shape.output.child_count; i++)
        hash = mix_column(hash, table, &q->shape.output.children[i]);
    return (uint32_t)hash;
}

static needle_status adopt_cursor(needle_query *q, const needle__paging *given,
                                  needle__position *const *positions, needle_error *err)
{
    if (q->options.offset != 0 && q->options.offset != given->offset)
        return needle__fail(err, NEEDLE_EINVAL,
                            "the cursor belongs to another query, whose offset was %" PRIu64
                            "; a cursor already lies past the offset, so leave it out",
                            given->offset);
    bool has_row_hashes = false, by_time = q->options.order != NEEDLE_ORDER_STORED || q->provider.is_view;
    for (size_t i = 0; i < q->answer_count; i++) {
        needle__answer *answer = &q->answers[i];
        answer->after = positions[i];
        has_row_hashes |= positions[i]->kind == NEEDLE__IN_TIE || positions[i]->history.count > 0 ||
                          positions[i]->ahead.count > 0 || positions[i]->returned > 0;
        if (by_time ? positions[i]->kind == NEEDLE__IN_FILE : needle__paging_at_time(answer))
            return needle__fail(err, NEEDLE_EINVAL, "the cursor belongs to another query");
    }
    q->paging.continued = true;
    q->paging.offset = given->offset;
    if (!has_row_hashes || q->provider.table->match != NEEDLE__BY_ID)
        return NEEDLE_OK;
    if (digest_columns(q, given->hashed) != given->columns)
        return needle__fail(err, NEEDLE_EINVAL,
                            "the table has lost or moved a column since the cursor was made; start again "
                            "without the cursor");
    q->paging.hashed = NEEDLE__MIN(given->hashed, q->paging.hashed);
    q->paging.columns = given->columns;
    return NEEDLE_OK;
}

needle_status needle__paging_begin(needle_query *q, needle_error *err)
{
    q->paging = (needle__paging){.on = needle__paging_wanted(&q->options), .offset = q->options.offset};
    if (!q->paging.on)
        return NEEDLE_OK;
    q->paging.fingerprint = fingerprint_options(q);
    q->paging.hashed = q->shape.output.child_count;
    q->paging.columns = digest_columns(q, q->paging.hashed);
    if (!q->options.after)
        return NEEDLE_OK;

    needle__paging given = {.fingerprint = fingerprint_keys(q, q->answers, q->answer_count)};
    needle__position **positions =
        (needle__position **)needle__arena_alloc(&q->arena, q->answer_count, sizeof(needle__position *));
    if (!positions)
        return needle__no_memory(err);
    NEEDLE__TRY(needle__cursor_decode(q->options.after, &given, &q->arena, positions, q->answer_count, err));
    return adopt_cursor(q, &given, positions, err);
}

needle_status needle__paging_end_at(needle_query *q, needle__answer *answer, needle__row_time time,
                                    needle_error *err)
{
    needle__position position = {.kind = NEEDLE__PAST_TIME, .time = time};
    answer->reached = needle__arena_copy(&q->arena, &position, sizeof position);
    return answer->reached ? NEEDLE_OK : needle__no_memory(err);
}

/* Returns NULL when out of memory. `before` is the position of the key before, or NULL. */
static const needle__position *next_position(const needle__answer *answer, const needle__position *before,
                                             needle__arena *arena)
{
    static const needle__position start = {.kind = NEEDLE__AT_START}, end = {.kind = NEEDLE__AT_END};
    if (!answer->truncated) {
        /* A key that has never had a row may as well not have begun, which keeps a run of such keys whole. */
        bool unused = answer->rows == 0 && needle__paging_kind(answer) == NEEDLE__AT_START;
        return unused && before && before->kind == NEEDLE__AT_START ? &start : &end;
    }
    if (answer->reached_hit)
        return needle__file_position_finish(answer, arena);
    if (answer->reached && answer->reached->kind != NEEDLE__IN_FILE)
        return answer->reached;
    return answer->after ? answer->after : &start;
}

static bool has_next_page(const needle_query *q, const needle__answer *first, size_t count)
{
    bool more = false;
    for (const needle__answer *answer = first; answer < first + count; answer++) {
        if (answer->truncated && answer->quota > 0 && q->rows_left > 0)
            return false;
        more |= answer->truncated;
    }
    return more && (count == 1 || q->ended);
}

bool needle__paging_cursor(const needle_query *q, const needle__answer *first, size_t count, needle__buf *out)
{
    if (!has_next_page(q, first, count))
        return false;
    needle__arena arena = {0};
    const needle__position **positions =
        (const needle__position **)needle__arena_alloc(&arena, count, sizeof(needle__position *));
    bool made = positions != NULL;
    for (size_t i = 0; made && i < count; i++) {
        positions[i] = next_position(&first[i], i > 0 ? positions[i - 1] : NULL, &arena);
        made = positions[i] != NULL;
    }
    needle__paging paging = q->paging;
    paging.fingerprint = fingerprint_keys(q, first, count);
    if (made)
        needle__cursor_encode(&paging, positions, count, out);
    out->failed |= !made;
    needle__arena_release(&arena);
    return true;
}

void needle__paging_report(const needle_query *q, const needle__answer *first, size_t count, needle__buf *out)
{
    needle__json_next(out, "next");
    if (!has_next_page(q, first, count)) {
        needle__buf_text(out, "null");
        return;
    }
    needle__buf_byte(out, '"');
    needle__paging_cursor(q, first, count, out);
    needle__buf_byte(out, '"');
}
