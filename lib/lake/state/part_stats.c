#include "lake/state/part_stats.h"

#include "base/memory.h"
#include "column/key.h"
#include "column/text.h"

bool needle__part_stats_next_pair(needle__bytes *in, needle__key_pair *out)
{
    return needle__bytes_sized(in, &out->packing) && needle__bytes_sized(in, &out->lookup);
}

bool needle__part_stats_next_key(needle__bytes *list, needle__buf *key)
{
    uint64_t shared;
    needle__bytes rest;
    if (!needle__bytes_varint(list, &shared) || shared > key->size || !needle__bytes_sized(list, &rest))
        return false;
    key->size = shared;
    return needle__buf_append(key, rest.next, rest.left);
}

/* With no lookup key, every pair of the packing key counts as equal. */
static int compare_pair(needle__key_pair pair, needle__bytes packing_key, const needle__bytes *lookup_key)
{
    int order = needle__bytes_compare(pair.packing, packing_key);
    return order || !lookup_key ? order : needle__bytes_compare(pair.lookup, *lookup_key);
}

bool needle__part_stats_holds(const needle__part *part, needle__bytes packing_key, needle__buf *scratch)
{
    needle__bytes first = part->first_key, last = part->last_key, list = part->packing_keys;
    needle__key_pair pair;
    if ((needle__part_stats_next_pair(&first, &pair) && compare_pair(pair, packing_key, NULL) > 0) ||
        (needle__part_stats_next_pair(&last, &pair) && compare_pair(pair, packing_key, NULL) < 0))
        return false;
    int order = -1;
    for (scratch->size = 0; order < 0 && needle__part_stats_next_key(&list, scratch);)
        order = needle__bytes_compare(needle__buf_bytes(scratch), packing_key);
    return order == 0;
}

bool needle__part_stats_spans(const needle__part *part, needle__bytes packing_key,
                              const needle__bytes *lookup_key, int64_t *min_ms, int64_t *max_ms)
{
    needle__bytes in = part->spans;
    needle__key_pair first, last;
    uint64_t low, high;
    bool found = false;
    *min_ms = INT64_MAX;
    *max_ms = INT64_MIN;
    while (needle__part_stats_next_pair(&in, &first) && needle__part_stats_next_pair(&in, &last) &&
           needle__bytes_varint(&in, &low) && needle__bytes_varint(&in, &high) &&
           compare_pair(first, packing_key, lookup_key) <= 0) {
        if (compare_pair(last, packing_key, lookup_key) < 0)
            continue;
        found = true;
        *min_ms = NEEDLE__MIN(*min_ms, needle__unzigzag(low));
        *max_ms = NEEDLE__MAX(*max_ms, needle__unzigzag(high));
    }
    return found;
}

static int64_t to_ms(int64_t time, const needle__field *field)
{
    const int64_t ms_ns = 1000000;
    __int128 ns =
        (field->type == NEEDLE__UINT ? (__int128)(uint64_t)time : time) * needle__time_unit_ns(field);
    __int128 ms = ns / ms_ns - (ns % ms_ns < 0);
    return (int64_t)NEEDLE__MAX(NEEDLE__MIN(ms, INT64_MAX), INT64_MIN);
}

int64_t needle__part_stats_time_ms(const needle__column *times, size_t row)
{
    int64_t time = needle__column_int(times, row);
    if (times->field->type == NEEDLE__TIMESTAMP && times->field->scale == 3)
        return time;
    return to_ms(time, times->field);
}

static void append_key(needle__part_stats *s, const needle__column *column, size_t row, needle__buf *out)
{
    s->scratch.size = 0;
    if (column)
        needle__key_encode(&column, 1, row, &s->scratch);
    needle__buf_sized(out, s->scratch.data, s->scratch.size);
}

static void append_pair(needle__part_stats *s, const needle__column *packing, const needle__column *lookup,
                        size_t row, needle__buf *out)
{
    append_key(s, packing, row, out);
    append_key(s, lookup, row, out);
}

static void add_packing_keys(needle__part_stats *s, const needle__column *packing)
{
    needle__buf *key = &s->scratch, *previous = &s->previous_key;
    for (size_t row = 0; row < packing->length; row = needle__key_next_change(&packing, 1, row)) {
        key->size = 0;
        needle__key_encode(&packing, 1, row, key);
        size_t shared = 0;
        while (shared < key->size && shared < previous->size && key->data[shared] == previous->data[shared])
            shared++;
        if (key->failed || (s->packing_keys.size > 0 && shared == key->size && shared == previous->size))
            continue;
        needle__buf_varint(&s->packing_keys, shared);
        needle__buf_sized(&s->packing_keys, key->size ? key->data + shared : NULL, key->size - shared);
        needle__buf swapped = *previous;
        *previous = *key;
        *key = swapped;
    }
}

static void add_times(needle__part_stats *s, const needle__column *times, size_t first, size_t end)
{
    /* Flipping the top bit makes unsigned times order as signed ones. */
    int64_t flip = times->field->type == NEEDLE__UINT ? INT64_MIN : 0, low = INT64_MAX, high = INT64_MIN;
    for (size_t row = first; row < end; row++) {
        if (needle__column_is_null(times, row))
            continue;
        int64_t time = needle__column_int(times, row) ^ flip;
        low = NEEDLE__MIN(low, time);
        high = NEEDLE__MAX(high, time);
    }
    s->null_times |= times->null_count > 0;
    if (low <= high) {
        s->span_min_ms = NEEDLE__MIN(s->span_min_ms, to_ms(low ^ flip, times->field));
        s->span_max_ms = NEEDLE__MAX(s->span_max_ms, to_ms(high ^ flip, times->field));
    }
}

static void end_span(needle__part_stats *s)
{
    needle__buf_append(&s->spans, s->last.data, s->last.size);
    needle__buf_varint(&s->spans, needle__zigzag(s->span_min_ms));
    needle__buf_varint(&s->spans, needle__zigzag(s->span_max_ms));
    s->min_ms = NEEDLE__MIN(s->min_ms, s->span_min_ms);
    s->max_ms = NEEDLE__MAX(s->max_ms, s->span_max_ms);
}

static bool has_failed(const needle__part_stats *s)
{
    return s->first.failed || s->last.failed || s->packing_keys.failed || s->previous_key.failed ||
           s->spans.failed || s->scratch.failed;
}

needle_status needle__part_stats_add(needle__part_stats *s, const needle__column *packing,
                                     const needle__column *lookup, const needle__column *times,
                                     needle_error *err)
{
    if (s->rows == 0 && packing->length > 0) {
        s->min_ms = INT64_MAX;
        s->max_ms = INT64_MIN;
        append_pair(s, packing, lookup, 0, &s->first);
    }
    add_packing_keys(s, packing);
    for (size_t row = 0, end; row < packing->length; row = end) {
        if (s->rows % NEEDLE__SPAN_ROWS == 0) {
            s->span_min_ms = INT64_MAX;
            s->span_max_ms = INT64_MIN;
            append_pair(s, packing, lookup, row, &s->spans);
        }
        end = NEEDLE__MIN(packing->length, row + NEEDLE__SPAN_ROWS - s->rows % NEEDLE__SPAN_ROWS);
        if (times)
            add_times(s, times, row, end);
        s->last.size = 0;
        append_pair(s, packing, lookup, end - 1, &s->last);
        s->rows += end - row;
        if (s->rows % NEEDLE__SPAN_ROWS == 0)
            end_span(s);
    }
    return has_failed(s) ? needle__no_memory(err) : NEEDLE_OK;
}

static bool keep(needle__arena *arena, const needle__buf *buf, needle__bytes *out)
{
    *out = (needle__bytes){needle__arena_copy(arena, buf->data, buf->size), buf->size};
    return out->next != NULL;
}

needle_status needle__part_stats_finish(needle__part_stats *s, needle__arena *arena, needle__part *part,
                                        needle_error *err)
{
    if (s->rows % NEEDLE__SPAN_ROWS != 0)
        end_span(s);
    part->rows = s->rows;
    part->min_ms = s->min_ms;
    part->max_ms = s->max_ms;
    part->null_times = s->null_times;
    if (has_failed(s) || !keep(arena, &s->first, &part->first_key) ||
        !keep(arena, &s->last, &part->last_key) || !keep(arena, &s->packing_keys, &part->packing_keys) ||
        !keep(arena, &s->spans, &part->spans))
        return needle__no_memory(err);
    return NEEDLE_OK;
}

void needle__part_stats_release(needle__part_stats *s)
{
    needle__buf *buffers[] = {&s->first,        &s->last,  &s->packing_keys,
                              &s->previous_key, &s->spans, &s->scratch};
    for (size_t i = 0; i < NEEDLE__COUNT(buffers); i++)
        needle__buf_release(buffers[i]);
    *s = (needle__part_stats){0};
}
