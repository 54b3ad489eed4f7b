#include "query/key_filter.h"

#include <assert.h>

#include "base/memory.h"
#include "index/format/postings.h"

/* What the values of one row have in common with the key. Each implies the one before. */
enum { NOTHING, SAME_DIGEST, SAME_KEY };

needle_status needle__key_filter_add(needle_query *q, const needle__key_source *source, needle_error *err)
{
    if (!source)
        return NEEDLE_OK;
    const needle__shape was = q->shape;
    size_t operand_count = source->definition->operand_count, count = was.always_count;
    size_t *columns = needle__arena_alloc(&q->arena, count + operand_count, sizeof *columns);
    if (!columns)
        return needle__no_memory(err);
    memcpy(columns, was.columns, count * sizeof *columns);
    for (size_t i = 0; i < operand_count; i++) {
        if (source->operands[i].path.field)
            columns[count++] = source->operands[i].path.steps[0];
    }
    q->key_filter = source;
    q->shape.key_is_value = false;
    return needle__shape_init(&q->shape, &q->arena, was.table,
                              (needle__columns){columns, was.output.child_count},
                              (needle__columns){columns, count}, was.time.field != NULL, err);
}

/* Gives a column of the table as the held rows from `first` on have it. */
static needle_status held_rows(const needle_query *q, size_t column, size_t first, needle__element_room *room,
                               const needle__column **out, needle_error *err)
{
    ptrdiff_t slot = needle__shape_find(&q->shape, column);
    assert(slot >= 0);
    const needle__column *all = *out = &q->held.children[slot];
    if (first == 0)
        return NEEDLE_OK;
    needle__column *copy;
    NEEDLE__TRY(needle__element_room_column(room, all->field, &copy, err));
    *out = copy;
    return needle__column_append_slice(copy, all, first, q->held.length - first, err);
}

static needle_status compute_keys(const needle_query *q, size_t first, needle__element_room *room,
                                  needle__elements *out, needle_error *err)
{
    const needle__key_source *source = q->key_filter;
    const needle__column *columns[1 + NEEDLE__MAX_OPERANDS] = {0};
    for (size_t i = 0; i < source->definition->operand_count; i++) {
        if (source->operands[i].path.field)
            NEEDLE__TRY(held_rows(q, source->operands[i].path.steps[0], first, room, &columns[i], err));
    }
    return needle__key_source_eval(room, source, columns, q->held.length - first, out, err);
}

static uint8_t likeness(needle__bytes value, needle__bytes key)
{
    if (needle__bytes_compare(value, key) == 0)
        return SAME_KEY;
    bool same = needle__hash_digest(needle__key_hash(value)) == needle__hash_digest(needle__key_hash(key));
    return same ? SAME_DIGEST : NOTHING;
}

static needle_status compare_keys(const needle__elements *elements, needle__bytes key, uint8_t *likenesses,
                                  needle_error *err)
{
    needle__buf value = {0};
    for (size_t i = 0; elements->values && i < elements->values->length; i++) {
        value.size = 0;
        if (!needle__key_encode(&elements->values, 1, i, &value) || value.failed)
            continue;
        uint8_t *best = &likenesses[needle__elements_row(elements, i)];
        uint8_t found = likeness(needle__buf_bytes(&value), key);
        *best = NEEDLE__MAX(*best, found);
    }
    needle_status st = needle__buf_status(&value, err);
    needle__buf_release(&value);
    return st;
}

static needle_status judge_rows(const needle_query *q, const needle__answer *answer, size_t first,
                                needle__element_room *room, uint8_t *matches, needle_error *err)
{
    size_t rows = q->held.length - first;
    needle__elements elements;
    uint8_t *likenesses = needle__arena_alloc(&room->arena, rows, sizeof *likenesses);
    if (!likenesses)
        return needle__no_memory(err);
    NEEDLE__TRY(compute_keys(q, first, room, &elements, err));
    NEEDLE__TRY(compare_keys(&elements, answer->key, likenesses, err));
    for (size_t i = 0; i < rows; i++) {
        if (likenesses[i] == NOTHING && needle__query_has(q, NEEDLE_QUERY_NO_VERIFY))
            return needle__fail(err, NEEDLE_ESTALE,
                                "stale: a file now holds other keys in the key's rows; update the index");
        matches[i] &= likenesses[i] == SAME_KEY;
    }
    return NEEDLE_OK;
}

needle_status needle__key_filter_apply(const needle_query *q, const needle__answer *answer, size_t first,
                                       uint8_t *matches, needle_error *err)
{
    if (!q->key_filter || first == q->held.length)
        return NEEDLE_OK;
    needle__element_room room = {0};
    needle_status st = judge_rows(q, answer, first, &room, matches, err);
    needle__element_room_release(&room);
    return st;
}
