#include "index/format/covering.h"

#include "base/memory.h"

enum { NS_PER_MS = 1000000, HAS_TIMES = 1, HAS_NULL_TIMES = 2 };

static int64_t to_ms(int64_t value, int64_t unit_ns)
{
    if (unit_ns >= NS_PER_MS) {
        __int128 ms = (__int128)value * (unit_ns / NS_PER_MS);
        return (int64_t)NEEDLE__MAX(NEEDLE__MIN(ms, INT64_MAX), INT64_MIN);
    }
    int64_t units = NS_PER_MS / unit_ns;
    return value / units - (value % units < 0);
}

void needle__time_bounds_add(needle__time_bounds *bounds, const needle__settings *settings,
                             const needle__column *column, size_t first, size_t count)
{
    int64_t low = INT64_MAX, high = INT64_MIN;
    if (column && column->null_count == 0 && column->field->width == 8 &&
        column->field->type != NEEDLE__UINT) {
        const int64_t *values = (const int64_t *)(const void *)column->data.data;
        for (size_t row = first; row < first + count; row++) {
            low = NEEDLE__MIN(low, values[row]);
            high = NEEDLE__MAX(high, values[row]);
        }
    } else {
        for (size_t row = first; row < first + count; row++) {
            if (!column || needle__column_is_null(column, row)) {
                bounds->nulls = true;
                continue;
            }
            int64_t value = needle__column_int(column, row);
            if (value < 0 && column->field->type == NEEDLE__UINT)
                value = INT64_MAX;
            low = NEEDLE__MIN(low, value);
            high = NEEDLE__MAX(high, value);
        }
    }
    if (!column || low > high)
        return;
    int64_t unit_ns = needle__settings_time_unit_ns(settings, column->field);
    low = to_ms(low, unit_ns);
    high = to_ms(high, unit_ns);
    bounds->min_ms = NEEDLE__MIN(bounds->min_ms, low);
    bounds->max_ms = NEEDLE__MAX(bounds->max_ms, high);
}

/* Makes `into` cover `more` too, borrowing its key. False if a sum overflows. */
static inline bool fold(needle__aggregate_kind kind, needle__covering_value *into,
                        const needle__covering_value *more)
{
    if (more->form == NEEDLE__COVERING_NULL)
        return true;
    if (into->form != more->form) {
        *into = *more;
    } else if (more->form == NEEDLE__COVERING_REAL) {
        into->real += more->real;
    } else if (more->form == NEEDLE__COVERING_KEY) {
        int order = needle__bytes_compare(more->key, into->key);
        if (kind == NEEDLE__AGGREGATE_MIN ? order < 0 : order > 0)
            *into = *more;
    } else {
        return !__builtin_add_overflow(into->integer, more->integer, &into->integer);
    }
    return true;
}

static needle_status overflow(const needle__aggregate *aggregate, needle_error *err)
{
    return needle__fail(err, NEEDLE_ELIMIT, "the covering value \"%s\" of one key exceeds 128 bits",
                        aggregate->name);
}

static inline needle__covering_value term_at(const needle__column *column, size_t row)
{
    needle__covering_value term = {.form = NEEDLE__COVERING_INTEGER};
    if (column->field->type == NEEDLE__FLOAT) {
        term.form = NEEDLE__COVERING_REAL;
        term.real = needle__column_float(column, row);
    } else if (column->field->type == NEEDLE__DECIMAL) {
        term.form = NEEDLE__COVERING_DECIMAL;
        term.scale = column->field->scale;
        memcpy(&term.integer, needle__column_value(column, row).next, sizeof term.integer);
    } else if (column->field->type == NEEDLE__DURATION) {
        term.form = NEEDLE__COVERING_DECIMAL; /* of seconds */
        term.scale = column->field->scale;
        term.integer = needle__column_int(column, row);
    } else {
        int64_t value = needle__column_int(column, row);
        term.integer = column->field->type == NEEDLE__UINT ? (__int128)(uint64_t)value : value;
    }
    return term;
}

static bool add_extreme(needle__aggregate_kind kind, needle__covering_value *aggregated,
                        const needle__column *column, size_t row, needle__arena *arena, needle__buf *scratch)
{
    scratch->size = 0;
    needle__key_encode(&column, 1, row, scratch);
    if (!needle__buf_reserve(scratch, 0) || scratch->failed)
        return false;
    needle__covering_value best = *aggregated;
    fold(kind, &best,
         &(needle__covering_value){.key = needle__buf_bytes(scratch), .form = NEEDLE__COVERING_KEY});
    if (best.key.next != scratch->data)
        return true;
    if (aggregated->room <= scratch->size) {
        aggregated->room = NEEDLE__MAX(2 * aggregated->room, (scratch->size | 15) + 1);
        aggregated->key.next = needle__arena_alloc(arena, aggregated->room, 1);
        if (!aggregated->key.next)
            return false;
    }
    memcpy((void *)aggregated->key.next, scratch->data, scratch->size);
    aggregated->key.left = scratch->size;
    aggregated->form = NEEDLE__COVERING_KEY;
    return true;
}

needle_status needle__covering_add(const needle__settings *settings, needle__covering *covering,
                                   const needle__column *const *columns, size_t first, size_t count,
                                   needle__arena *arena, needle__buf *scratch, needle_error *err)
{
    needle__time_bounds_add(&covering->times, settings, columns[needle__settings_time(settings)], first,
                            count);
    for (size_t i = 0; i < settings->aggregate_count; i++) {
        const needle__aggregate *aggregate = &settings->aggregates[i];
        const needle__column *column = aggregate->column >= 0 ? columns[aggregate->column] : NULL;
        for (size_t row = first; column && row < first + count; row++) {
            if (needle__column_is_null(column, row))
                continue;
            if (aggregate->kind >= NEEDLE__AGGREGATE_MIN) {
                if (!add_extreme(aggregate->kind, &covering->values[i], column, row, arena, scratch))
                    return needle__no_memory(err);
                continue;
            }
            needle__covering_value term =
                aggregate->kind == NEEDLE__AGGREGATE_SUM
                    ? term_at(column, row)
                    : (needle__covering_value){.integer = 1, .form = NEEDLE__COVERING_INTEGER};
            if (!fold(aggregate->kind, &covering->values[i], &term))
                return overflow(aggregate, err);
        }
    }
    return NEEDLE_OK;
}

static void encode_times(const needle__time_bounds *times, needle__buf *out)
{
    bool any = times->min_ms <= times->max_ms;
    needle__buf_byte(out, (any ? HAS_TIMES : 0) | (times->nulls ? HAS_NULL_TIMES : 0));
    if (any) {
        needle__buf_varint(out, needle__zigzag(times->min_ms));
        needle__buf_varint(out, (uint64_t)times->max_ms - (uint64_t)times->min_ms);
    }
}

bool needle__covering_times(needle__bytes *stored, needle__time_bounds *out)
{
    uint64_t flags, low, width;
    if (!needle__bytes_varint(stored, &flags))
        return false;
    *out = NEEDLE__NO_TIMES;
    out->nulls = flags & HAS_NULL_TIMES;
    if (!(flags & HAS_TIMES))
        return true;
    if (!needle__bytes_varint(stored, &low) || !needle__bytes_varint(stored, &width))
        return false;
    out->min_ms = needle__unzigzag(low);
    out->max_ms = (int64_t)((uint64_t)out->min_ms + width);
    return true;
}

/* A varint of (size << 3 | form), a decimal's scale, and the bytes. An integer keeps only those it needs. */
static void encode_value(const needle__covering_value *aggregated, needle__buf *out)
{
    needle__bytes bytes = {(const uint8_t *)&aggregated->integer, 0};
    if (aggregated->form == NEEDLE__COVERING_KEY)
        bytes = aggregated->key;
    else if (aggregated->form == NEEDLE__COVERING_REAL)
        bytes.left = sizeof aggregated->real;
    else if (aggregated->form != NEEDLE__COVERING_NULL)
        for (__int128 rest = aggregated->integer >> 7; bytes.left++, rest != 0 && rest != -1;)
            rest >>= 8;
    needle__buf_varint(out, bytes.left << 3 | aggregated->form);
    if (aggregated->form == NEEDLE__COVERING_DECIMAL)
        needle__buf_varint(out, needle__zigzag(aggregated->scale));
    needle__buf_append(out, bytes.next, bytes.left);
}

bool needle__covering_decode_value(needle__bytes *in, needle__covering_value *out)
{
    uint64_t head, scale = 0;
    const uint8_t *bytes;
    if (!needle__bytes_varint(in, &head) || (head & 7) > NEEDLE__COVERING_KEY ||
        ((head & 7) == NEEDLE__COVERING_DECIMAL && !needle__bytes_varint(in, &scale)) || scale > UINT8_MAX ||
        !needle__bytes_take(in, head >> 3, &bytes))
        return false;
    size_t size = head >> 3;
    *out = (needle__covering_value){.form = (needle__covering_value_form)(head & 7),
                                    .scale = (int32_t)needle__unzigzag(scale)};
    if (out->form == NEEDLE__COVERING_KEY) {
        out->key = (needle__bytes){bytes, size};
    } else if (size > 0 && size <= sizeof out->integer) {
        out->integer = bytes[size - 1] & 0x80 ? -1 : 0;
        memcpy(&out->integer, bytes, size);
    }
    return out->form == NEEDLE__COVERING_KEY || size <= sizeof out->integer;
}

void needle__covering_encode(const needle__settings *settings, const needle__covering *covering,
                             needle__buf *out)
{
    encode_times(&covering->times, out);
    for (size_t i = 0; i < settings->aggregate_count; i++) {
        if (settings->aggregates[i].column >= 0)
            encode_value(&covering->values[i], out);
    }
}

static needle_status combine(const needle__settings *settings, needle__bytes a, needle__bytes b,
                             needle__buf *out, needle_error *err)
{
    needle__time_bounds left, right;
    if (!needle__covering_times(&a, &left) || !needle__covering_times(&b, &right))
        return needle__covering_damaged(err);
    encode_times(&(needle__time_bounds){NEEDLE__MIN(left.min_ms, right.min_ms),
                                        NEEDLE__MAX(left.max_ms, right.max_ms), left.nulls || right.nulls},
                 out);
    for (size_t i = 0; i < settings->aggregate_count; i++) {
        needle__covering_value aggregated, more;
        if (settings->aggregates[i].column < 0)
            continue;
        if (!needle__covering_decode_value(&a, &aggregated) || !needle__covering_decode_value(&b, &more))
            return needle__covering_damaged(err);
        if (!fold(settings->aggregates[i].kind, &aggregated, &more))
            return overflow(&settings->aggregates[i], err);
        encode_value(&aggregated, out);
    }
    return needle__buf_status(out, err);
}

needle_status needle__covering_combine(const needle__settings *settings, needle__bytes *into,
                                       needle__bytes more, needle__arena *arena, needle_error *err)
{
    if (into->left == 0) {
        *into = more;
        return NEEDLE_OK;
    }
    needle__buf both = {0};
    needle_status st = combine(settings, *into, more, &both, err);
    if (st == NEEDLE_OK)
        *into = (needle__bytes){needle__arena_copy(arena, both.data, both.size), both.size};
    needle__buf_release(&both);
    return st == NEEDLE_OK && !into->next ? needle__no_memory(err) : st;
}
