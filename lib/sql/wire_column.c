/* A column on the wire: its length, its count of nulls and the sizes of its three buffers; those buffers; and
 * then its children in the same way. */
#include "base/utf8.h"
#include "sql/wire.h"

typedef struct {
    uint64_t length, null_count;
    uint64_t validity, offsets, data;
} layout;

static size_t padded(size_t size)
{
    return (size + 7) / 8 * 8;
}

size_t needle__wire_column_size(const needle__column *column)
{
    size_t size = sizeof(layout) + padded(column->validity.size) + padded(column->offsets.size) +
                  padded(column->data.size);
    for (size_t i = 0; i < column->field->child_count; i++)
        size += needle__wire_column_size(&column->children[i]);
    return size;
}

/* The padding is cleared, since `out` may lie in memory that held another scope's data. */
static uint8_t *write_buffer(const needle__buf *buffer, uint8_t *out)
{
    if (buffer->size > 0)
        memcpy(out, buffer->data, buffer->size);
    memset(out + buffer->size, 0, padded(buffer->size) - buffer->size);
    return out + padded(buffer->size);
}

static uint8_t *write_column(const needle__column *column, uint8_t *out)
{
    layout sizes = {column->length, column->null_count, column->validity.size, column->offsets.size,
                    column->data.size};
    memcpy(out, &sizes, sizeof sizes);
    out = write_buffer(&column->validity, out + sizeof sizes);
    out = write_buffer(&column->offsets, out);
    out = write_buffer(&column->data, out);
    for (size_t i = 0; i < column->field->child_count; i++)
        out = write_column(&column->children[i], out);
    return out;
}

void needle__wire_column_write(const needle__column *column, uint8_t *out)
{
    write_column(column, out);
}

void needle__wire_put_column(needle__buf *out, const needle__column *column)
{
    needle__buf_zeros(out, padded(out->size) - out->size);
    uint8_t *room = needle__buf_extend(out, needle__wire_column_size(column));
    if (room)
        write_column(column, room);
}

bool needle__wire_view_init(needle__arena *arena, const needle__field *field, needle__column *view)
{
    *view = (needle__column){.field = field};
    view->children = needle__arena_alloc(arena, field->child_count, sizeof *view->children);
    for (size_t i = 0; view->children && i < field->child_count; i++) {
        if (!needle__wire_view_init(arena, &field->children[i], &view->children[i]))
            return false;
    }
    return view->children != NULL;
}

static bool take_aligned(needle__bytes *in, size_t size, const uint8_t **out)
{
    return needle__bytes_take(in, -(uintptr_t)in->next % 8, out) && needle__bytes_take(in, size, out);
}

static bool take_buffer(needle__bytes *in, size_t size, needle__buf *out)
{
    const uint8_t *data;
    if (size > in->left || !take_aligned(in, padded(size), &data))
        return false;
    *out = (needle__buf){.data = size > 0 ? (uint8_t *)data : NULL, .size = size};
    return true;
}

/* The number of values in its children, or of bytes in its data. */
static size_t item_count(const needle__column *view)
{
    if (!needle__column_has_offsets(view) || view->length == 0)
        return view->length;
    return (size_t)needle__column_offsets(view)[view->length];
}

static bool sizes_agree(const needle__column *view)
{
    const needle__field *field = view->field;
    size_t bitmap = (view->length + 7) / 8;
    if (field->type == NEEDLE__NULL)
        return view->null_count == view->length;
    if (view->null_count > 0 && view->validity.size < bitmap)
        return false;
    if (needle__column_has_offsets(view) && view->length > 0 &&
        view->offsets.size < (view->length + 1) * sizeof(int32_t))
        return false;
    if (field->type == NEEDLE__BOOL)
        return view->data.size >= bitmap;
    return view->data.size >=
           (needle__field_is_bytes(field) ? item_count(view) : view->length * field->width);
}

bool needle__wire_take_column(needle__bytes *in, needle__column *view)
{
    const uint8_t *head;
    layout sizes;
    if (!take_aligned(in, sizeof sizes, &head))
        return false;
    memcpy(&sizes, head, sizeof sizes);
    view->length = sizes.length;
    view->null_count = sizes.null_count;
    if (sizes.length > INT32_MAX || sizes.null_count > sizes.length ||
        !take_buffer(in, sizes.validity, &view->validity) ||
        !take_buffer(in, sizes.offsets, &view->offsets) || !take_buffer(in, sizes.data, &view->data) ||
        !sizes_agree(view))
        return false;
    for (size_t i = 0; i < view->field->child_count; i++) {
        if (!needle__wire_take_column(in, &view->children[i]) || view->children[i].length != item_count(view))
            return false;
    }
    return true;
}

static bool offsets_rise(const needle__column *view)
{
    const int32_t *offsets = needle__column_offsets(view);
    bool falls = offsets[0] != 0;
    for (size_t row = 0; row < view->length; row++)
        falls |= offsets[row] > offsets[row + 1];
    return !falls;
}

/* All of the data is valid, and no value starts inside a character. */
static bool text_is_utf8(const needle__column *view)
{
    const int32_t *offsets = needle__column_offsets(view);
    size_t size = item_count(view);
    if (size == 0)
        return true;
    for (size_t row = 0; row < view->length; row++) {
        if ((size_t)offsets[row] < size && (view->data.data[offsets[row]] & 0xc0) == 0x80)
            return false;
    }
    return needle__utf8_valid(view->data.data, size);
}

bool needle__wire_column_is_sound(const needle__column *view)
{
    if (view->length == 0 || view->field->type == NEEDLE__NULL)
        return true;
    if (view->null_count > 0 &&
        needle__bits_count(view->validity.data, 0, view->length) != view->length - view->null_count)
        return false;
    if (needle__column_has_offsets(view) && !offsets_rise(view))
        return false;
    if (needle__field_is_text(view->field) && !text_is_utf8(view))
        return false;
    for (size_t i = 0; i < view->field->child_count; i++) {
        if (!needle__wire_column_is_sound(&view->children[i]))
            return false;
    }
    return true;
}
