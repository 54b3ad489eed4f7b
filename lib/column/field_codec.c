/* The stored form of a field, which is part of the formats that hold it and shares their version:
 *
 *     type, flags, name, width, precision, scale, [id], [absent], child count, children
 *
 * The first two are bytes, numbers are varints, and text follows its length. */
#include "base/memory.h"
#include "column/field.h"

enum { NULLABLE = 1, UTC = 2, HAS_ID = 4, HAS_ABSENT = 8, KNOWN_FLAGS = 15 };
enum { SMALLEST_FIELD_BYTES = 7 };

/* A type is stored as its position here, so the list only grows at its end. */
static const needle__type stored_types[] = {
    NEEDLE__NULL,    NEEDLE__BOOL,   NEEDLE__INT,      NEEDLE__UINT,      NEEDLE__FLOAT,
    NEEDLE__DECIMAL, NEEDLE__DATE,   NEEDLE__TIME,     NEEDLE__TIMESTAMP, NEEDLE__UTF8,
    NEEDLE__JSON,    NEEDLE__BINARY, NEEDLE__FIXED,    NEEDLE__UUID,      NEEDLE__LIST,
    NEEDLE__MAP,     NEEDLE__STRUCT, NEEDLE__DURATION, NEEDLE__INTERVAL};
_Static_assert(NEEDLE__COUNT(stored_types) == NEEDLE__STRUCT + 1, "every type has a stored number");

static uint8_t number_of(needle__type type)
{
    uint8_t number = 0;
    while (stored_types[number] != type)
        number++;
    return number;
}

void needle__field_encode(const needle__field *field, needle__buf *out)
{
    const char *name = field->name ? field->name : "";
    needle__buf_byte(out, number_of(field->type));
    needle__buf_byte(out, (field->nullable ? NULLABLE : 0) | (field->utc ? UTC : 0) |
                              (field->has_id ? HAS_ID : 0) | (field->absent ? HAS_ABSENT : 0));
    needle__buf_sized(out, name, strlen(name));
    needle__buf_varint(out, field->width);
    needle__buf_varint(out, (uint32_t)field->precision);
    needle__buf_varint(out, (uint32_t)field->scale);
    if (field->has_id)
        needle__buf_varint(out, (uint32_t)field->id);
    if (field->absent)
        needle__buf_sized(out, field->absent, strlen(field->absent));
    needle__buf_varint(out, field->child_count);
    for (size_t i = 0; i < field->child_count; i++)
        needle__field_encode(&field->children[i], out);
}

static bool is_sound(const needle__field *field)
{
    uint32_t width = field->width;
    bool has_unit = field->scale == 3 || field->scale == 6 || field->scale == 9;
    if (!needle__field_is_nested(field) && field->child_count > 0)
        return false;
    switch (field->type) {
    case NEEDLE__INT:
    case NEEDLE__UINT:
        return width == 1 || width == 2 || width == 4 || width == 8;
    case NEEDLE__FLOAT:
        return width == 2 || width == 4 || width == 8;
    case NEEDLE__DECIMAL:
        return field->precision >= 1 && field->precision <= NEEDLE__MAX_DIGITS && field->scale >= 0 &&
               field->scale <= NEEDLE__MAX_DIGITS && width == (field->precision > 38 ? 32 : 16);
    case NEEDLE__DATE:
        return width == 4;
    case NEEDLE__TIME:
        return has_unit && width == (field->scale == 3 ? 4 : 8);
    case NEEDLE__TIMESTAMP:
        return has_unit && width == 8;
    case NEEDLE__DURATION:
        return (has_unit || field->scale == 0) && width == 8;
    case NEEDLE__FIXED:
        return width <= INT32_MAX;
    case NEEDLE__UUID:
    case NEEDLE__INTERVAL:
        return width == 16;
    case NEEDLE__LIST:
        return width == 0 && field->child_count == 1;
    case NEEDLE__MAP:
        return width == 0 && field->child_count == 1 && field->children->type == NEEDLE__STRUCT &&
               field->children->child_count == 2;
    default:
        return width == 0;
    }
}

static bool take32(needle__bytes *in, void *out)
{
    uint64_t value;
    if (!needle__bytes_varint(in, &value) || value > UINT32_MAX)
        return false;
    memcpy(out, &(uint32_t){(uint32_t)value}, sizeof(uint32_t));
    return true;
}

static bool take_text(needle__bytes *in, needle__bytes *text)
{
    return needle__bytes_sized(in, text) && !memchr(text->next, 0, text->left);
}

/* `budget` counts the fields that the input could still hold, which bounds memory by the input's size. */
static needle_status decode(needle__arena *arena, needle__bytes *in, size_t depth, size_t *budget,
                            needle__field *out, needle_error *err)
{
    uint8_t head[2];
    needle__bytes name, absent = {0};
    uint64_t count;
    *out = (needle__field){0};
    if (depth > NEEDLE__MAX_DEPTH || !needle__bytes_copy(in, head, sizeof head) ||
        head[0] >= NEEDLE__COUNT(stored_types) || head[1] > KNOWN_FLAGS || !take_text(in, &name) ||
        !take32(in, &out->width) || !take32(in, &out->precision) || !take32(in, &out->scale) ||
        (head[1] & HAS_ID && !take32(in, &out->id)) || (head[1] & HAS_ABSENT && !take_text(in, &absent)) ||
        !needle__bytes_varint(in, &count) || count > *budget)
        return needle__fail(err, NEEDLE_ECORRUPT, "the stored schema is damaged");
    *budget -= count;
    out->type = stored_types[head[0]];
    out->nullable = head[1] & NULLABLE;
    out->utc = head[1] & UTC;
    out->has_id = head[1] & HAS_ID;
    out->name = needle__arena_copy(arena, name.next, name.left);
    out->absent = absent.next ? needle__arena_copy(arena, absent.next, absent.left) : NULL;
    out->children = needle__arena_alloc(arena, count, sizeof *out->children);
    if (!out->name || !out->children || (absent.next && !out->absent))
        return needle__no_memory(err);
    out->child_count = count;
    for (size_t i = 0; i < count; i++)
        NEEDLE__TRY(decode(arena, in, depth + 1, budget, &out->children[i], err));
    if (!is_sound(out))
        return needle__fail(err, NEEDLE_ECORRUPT, "the stored type of column \"%s\" is damaged", out->name);
    return NEEDLE_OK;
}

needle_status needle__field_decode(needle__arena *arena, needle__bytes *in, needle__field *out,
                                   needle_error *err)
{
    size_t budget = in->left / SMALLEST_FIELD_BYTES;
    return decode(arena, in, 0, &budget, out, err);
}
