/* Copies another producer's Arrow arrays into columns. Rows are copied in ranges that are all null or all
 * valid, so whatever the producer keeps beneath a null is never read. `at` counts rows from the start of
 * the buffers. */
#include "base/memory.h"
#include "column/arrow_layout.h"
#include "column/scalar.h"

enum { VIEW_INLINE_BYTES = 12 };

/* A range of rows of one array. */
typedef struct {
    const needle__arrow_layout *layout;
    const struct ArrowArray *array;
    size_t at;
    size_t count;
} span;

static needle_status malformed(const needle__column *column, needle_error *err)
{
    return needle__fail(err, NEEDLE_EINVAL, "the Arrow array of column \"%s\" points outside its data",
                        column->field->name);
}

static inline int64_t integer_at(const void *buffer, const needle__arrow_layout *layout, size_t at)
{
    const uint8_t *p = (const uint8_t *)buffer + at * layout->width;
    if (layout->width == 8)
        return (int64_t)needle__load64(p);
    uint32_t bits = p[0];
    if (layout->width == 4)
        bits = needle__load32(p);
    else if (layout->width == 2)
        bits |= (uint32_t)p[1] << 8;
    int64_t sign = layout->is_unsigned ? 0 : INT64_C(1) << (layout->width * 8 - 1);
    return ((int64_t)bits ^ sign) - sign;
}

static needle__wide convert(span in, size_t at)
{
    const uint8_t *values = in.array->buffers[1];
    if (in.layout->kind == NEEDLE__ARROW_LAYOUT_DECIMAL) {
        needle__field theirs = {.type = NEEDLE__DECIMAL, .width = in.layout->width};
        needle__column value = needle__scalar_column(&theirs, values + at * theirs.width);
        return needle__wide_load(&value, 0);
    }
    int64_t value = integer_at(values, in.layout, at);
    uint64_t rest;
    if (in.layout->kind == NEEDLE__ARROW_LAYOUT_SECONDS)
        return needle__wide_from((__int128)value * 1000);
    return needle__wide_from(needle__floor_divide(value, INT64_C(1000) * NEEDLE__DAY_SECONDS, &rest));
}

static void copy_intervals(span in, uint8_t *out)
{
    const uint8_t *value = (const uint8_t *)in.array->buffers[1] + in.at * in.layout->width;
    for (size_t i = 0; i < in.count; i++, value += in.layout->width) {
        needle__interval interval = {0};
        if (in.layout->width == sizeof interval.months) {
            interval.months = (int32_t)needle__load32(value);
        } else {
            interval.days = (int32_t)needle__load32(value);
            interval.ns = (int32_t)needle__load32(value + 4) * INT64_C(1000000);
        }
        memcpy(out + i * sizeof interval, &interval, sizeof interval);
    }
}

static needle_status copy_fixed(needle__column *column, span in, needle_error *err)
{
    size_t width = column->field->width;
    uint8_t *out = needle__buf_extend(&column->data, in.count * width);
    if (!out)
        return needle__no_memory(err);
    if (in.layout->kind == NEEDLE__ARROW_LAYOUT_PLAIN) {
        if (width > 0)
            memcpy(out, (const uint8_t *)in.array->buffers[1] + in.at * width, in.count * width);
        return NEEDLE_OK;
    }
    if (in.layout->kind == NEEDLE__ARROW_LAYOUT_INTERVAL) {
        copy_intervals(in, out);
        return NEEDLE_OK;
    }
    for (size_t i = 0; i < in.count; i++) {
        needle__wide value = convert(in, in.at + i);
        if (!needle__wide_store(&value, column->field, out + i * width))
            return needle__fail(err, NEEDLE_EINVAL, "a value of column \"%s\" is out of range",
                                column->field->name);
    }
    return NEEDLE_OK;
}

/* Bytes or lists between consecutive offsets. */
static needle_status copy_ranges(needle__column *column, span in, needle_error *err)
{
    const void *offsets = in.array->buffers[1];
    int64_t start = integer_at(offsets, in.layout, in.at),
            end = integer_at(offsets, in.layout, in.at + in.count);
    int32_t *ends;
    if (start < 0 || end < start)
        return malformed(column, err);
    NEEDLE__TRY(needle__column_grow_offsets(column, in.count, (size_t)(end - start), &ends, err));
    for (int64_t i = 1, previous = start; i <= (int64_t)in.count; i++) {
        int64_t next = integer_at(offsets, in.layout, in.at + (size_t)i);
        if (next < previous || next > end)
            return malformed(column, err);
        ends[i] = ends[0] + (int32_t)(next - start);
        previous = next;
    }
    if (end == start)
        return NEEDLE_OK;
    if (in.layout->kind == NEEDLE__ARROW_LAYOUT_LIST)
        return needle__arrow_layout_append(column->children, in.layout->children, in.array->children[0],
                                           start, end - start, err);
    if (!in.array->buffers[2])
        return malformed(column, err);
    needle__buf_append(&column->data, (const uint8_t *)in.array->buffers[2] + start, (size_t)(end - start));
    return needle__buf_status(&column->data, err);
}

/* A view is a length, then the bytes if they fit, or else a prefix, a buffer's number and an offset in it.
 * The last buffer holds the sizes of those before it. */
static bool view_bytes(span in, size_t at, needle__bytes *out)
{
    const uint8_t *view = (const uint8_t *)in.array->buffers[1] + at * in.layout->width;
    *out = (needle__bytes){view + 4, needle__load32(view)};
    if (out->left <= VIEW_INLINE_BYTES)
        return true;
    size_t buffer = needle__load32(view + 8), offset = needle__load32(view + 12);
    const uint8_t *sizes = in.array->buffers[in.array->n_buffers - 1];
    if (buffer >= (size_t)in.array->n_buffers - 3 || offset + out->left > needle__load64(sizes + buffer * 8))
        return false;
    out->next = (const uint8_t *)in.array->buffers[2 + buffer] + offset;
    return true;
}

static needle_status copy_views(needle__column *column, span in, needle_error *err)
{
    needle__bytes value;
    size_t total = 0;
    int32_t *ends;
    for (size_t i = 0; i < in.count; i++, total += value.left) {
        if (!view_bytes(in, in.at + i, &value))
            return malformed(column, err);
    }
    NEEDLE__TRY(needle__column_grow_offsets(column, in.count, total, &ends, err));
    for (size_t i = 0; i < in.count; i++) {
        view_bytes(in, in.at + i, &value);
        needle__buf_append(&column->data, value.next, value.left);
        ends[i + 1] = ends[i] + (int32_t)value.left;
    }
    return needle__buf_status(&column->data, err);
}

/* List views and fixed lists. */
static needle_status copy_lists(needle__column *column, span in, needle_error *err)
{
    for (size_t at = in.at; at < in.at + in.count; at++) {
        int64_t start, size = in.layout->width;
        int32_t *ends;
        if (in.layout->kind == NEEDLE__ARROW_LAYOUT_LIST_VIEW) {
            start = integer_at(in.array->buffers[1], in.layout, at);
            size = integer_at(in.array->buffers[2], in.layout, at);
        } else if (__builtin_mul_overflow(at, size, &start)) {
            return malformed(column, err);
        }
        NEEDLE__TRY(needle__arrow_layout_append(column->children, in.layout->children, in.array->children[0],
                                                start, size, err));
        NEEDLE__TRY(needle__column_grow_offsets(column, 1, (size_t)size, &ends, err));
        ends[1] = ends[0] + (int32_t)size;
    }
    return NEEDLE_OK;
}

static needle_status copy_dictionary(needle__column *column, span in, needle_error *err)
{
    for (size_t at = in.at; at < in.at + in.count; at++)
        NEEDLE__TRY(needle__arrow_layout_append(column, in.layout->children, in.array->dictionary,
                                                integer_at(in.array->buffers[1], in.layout, at), 1, err));
    return NEEDLE_OK;
}

static needle_status copy_run_ends(needle__column *column, span in, needle_error *err)
{
    const struct ArrowArray *ends = in.array->children[0];
    int64_t run = 0;
    for (int64_t at = (int64_t)in.at; at < (int64_t)(in.at + in.count); at++) {
        for (int64_t high = ends->length, probe = run; run < high; probe = run + (high - run) / 2) {
            if (integer_at(ends->buffers[1], in.layout, (size_t)(ends->offset + probe)) > at)
                high = probe;
            else
                run = probe + 1;
        }
        NEEDLE__TRY(
            needle__arrow_layout_append(column, in.layout->children, in.array->children[1], run, 1, err));
    }
    return NEEDLE_OK;
}

static needle_status copy_values(needle__column *column, span in, needle_error *err)
{
    switch (in.layout->kind) {
    case NEEDLE__ARROW_LAYOUT_BITS:
        needle__bits_append(&column->data, column->length, in.array->buffers[1], in.at, in.count);
        return needle__buf_status(&column->data, err);
    case NEEDLE__ARROW_LAYOUT_BYTES:
    case NEEDLE__ARROW_LAYOUT_LIST:
        return copy_ranges(column, in, err);
    case NEEDLE__ARROW_LAYOUT_BYTES_VIEW:
        return copy_views(column, in, err);
    case NEEDLE__ARROW_LAYOUT_LIST_VIEW:
    case NEEDLE__ARROW_LAYOUT_FIXED_LIST:
        return copy_lists(column, in, err);
    case NEEDLE__ARROW_LAYOUT_STRUCT:
        for (size_t i = 0; i < in.layout->child_count; i++)
            NEEDLE__TRY(needle__arrow_layout_append(&column->children[i], &in.layout->children[i],
                                                    in.array->children[i], (int64_t)in.at, (int64_t)in.count,
                                                    err));
        return NEEDLE_OK;
    default:
        return copy_fixed(column, in, err);
    }
}

static needle_status copy_valid(needle__column *column, span in, needle_error *err)
{
    if (in.layout->kind == NEEDLE__ARROW_LAYOUT_DICTIONARY)
        return copy_dictionary(column, in, err);
    NEEDLE__TRY(copy_values(column, in, err));
    return needle__column_commit(column, NULL, in.count, err);
}

/* The commonest layout goes over whole, and its nulls are cleared afterwards. */
static needle_status copy_plain(needle__column *column, span in, const uint8_t *valid, needle_error *err)
{
    size_t width = column->field->width, start = column->data.size;
    NEEDLE__TRY(copy_fixed(column, in, err));
    for (size_t i = 0; i < in.count; i++) {
        if (!needle__bit(valid, in.at + i))
            memset(column->data.data + start + i * width, 0, width);
    }
    return needle__column_commit_bits(column, valid, in.at, in.count, err);
}

needle_status needle__arrow_layout_append(needle__column *column, const needle__arrow_layout *layout,
                                          const struct ArrowArray *array, int64_t first, int64_t count,
                                          needle_error *err)
{
    if (count == 0)
        return NEEDLE_OK;
    if (first < 0 || count < 0 || first > array->length - count)
        return malformed(column, err);
    span in = {layout, array, (size_t)(array->offset + first), (size_t)count};
    if (layout->kind == NEEDLE__ARROW_LAYOUT_NULL)
        return needle__column_append_nulls(column, in.count, err);
    if (layout->kind == NEEDLE__ARROW_LAYOUT_RUN_ENDS)
        return copy_run_ends(column, in, err);
    const uint8_t *valid = array->null_count != 0 ? array->buffers[0] : NULL;
    if (!valid)
        return copy_valid(column, in, err);
    if (layout->kind == NEEDLE__ARROW_LAYOUT_PLAIN)
        return copy_plain(column, in, valid, err);
    for (size_t end = in.at + in.count; in.at < end; in.at += in.count) {
        bool is_valid = needle__bit(valid, in.at);
        for (in.count = 1; in.at + in.count < end && needle__bit(valid, in.at + in.count) == is_valid;)
            in.count++;
        NEEDLE__TRY(is_valid ? copy_valid(column, in, err)
                             : needle__column_append_nulls(column, in.count, err));
    }
    return NEEDLE_OK;
}
