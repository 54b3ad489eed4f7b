#include "parquet/logical/variant.h"

#include <assert.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/utf8.h"
#include "column/scalar.h"
#include "column/text.h"

enum { VERSION = 1, MOST_DECIMAL_DIGITS = 38 };
enum { NULL_ID, TRUE_ID, FALSE_ID, DECIMAL4_ID = 8, DECIMAL8_ID, DECIMAL16_ID };

/* The primitive types, by their ids. A decimal's scale precedes its bytes, and so does the size of a string.
 */
static const needle__field primitives[] = {
    {.type = NEEDLE__NULL},
    {.type = NEEDLE__BOOL},
    {.type = NEEDLE__BOOL},
    {.type = NEEDLE__INT, .width = 1},
    {.type = NEEDLE__INT, .width = 2},
    {.type = NEEDLE__INT, .width = 4},
    {.type = NEEDLE__INT, .width = 8},
    {.type = NEEDLE__FLOAT, .width = 8},
    {.type = NEEDLE__DECIMAL, .width = 4},
    {.type = NEEDLE__DECIMAL, .width = 8},
    {.type = NEEDLE__DECIMAL, .width = 16},
    {.type = NEEDLE__DATE, .width = 4},
    {.type = NEEDLE__TIMESTAMP, .width = 8, .scale = 6, .utc = true},
    {.type = NEEDLE__TIMESTAMP, .width = 8, .scale = 6},
    {.type = NEEDLE__FLOAT, .width = 4},
    {.type = NEEDLE__BINARY},
    {.type = NEEDLE__UTF8},
    {.type = NEEDLE__TIME, .width = 8, .scale = 6},
    {.type = NEEDLE__TIMESTAMP, .width = 8, .scale = 9, .utc = true},
    {.type = NEEDLE__TIMESTAMP, .width = 8, .scale = 9},
    {.type = NEEDLE__UUID, .width = 16},
};

static needle_status cut_short(needle_error *err)
{
    return needle__variant_invalid(err, "it ends too soon");
}

static needle_status take_table(needle__bytes in, size_t count_size, needle__variant_table *table,
                                needle_error *err)
{
    const uint8_t *count;
    if (!needle__bytes_take(&in, count_size, &count))
        return cut_short(err);
    table->count = needle__variant_number(count, count_size, 0);
    if (!needle__bytes_take(&in, table->count * table->id_size, &table->ids) ||
        !needle__bytes_take(&in, (table->count + 1) * table->offset_size, &table->offsets))
        return cut_short(err);
    table->data.left = needle__variant_number(table->offsets, table->offset_size, table->count);
    return needle__bytes_take(&in, table->data.left, &table->data.next) ? NEEDLE_OK : cut_short(err);
}

needle_status needle__variant_metadata(needle__bytes metadata, needle__variant_table *out, needle_error *err)
{
    uint8_t header;
    if (!needle__bytes_copy(&metadata, &header, 1))
        return needle__variant_invalid(err, "it has no metadata");
    if ((header & 15) != VERSION)
        return needle__fail(err, NEEDLE_EUNSUPPORTED, "a variant has version %d, and only %d is supported",
                            header & 15, VERSION);
    *out = (needle__variant_table){.offset_size = (header >> 6) + 1U};
    if (metadata.left == out->offset_size && needle__variant_number(metadata.next, out->offset_size, 0) == 0)
        return NEEDLE_OK; /* VariantShredding.md spells an empty dictionary without its one offset */
    return take_table(metadata, out->offset_size, out, err);
}

needle_status needle__variant_name(const needle__variant_table *names, size_t id, needle__bytes *out,
                                   needle_error *err)
{
    if (id >= names->count)
        return needle__variant_invalid(err, "its metadata lacks the name of a field");
    size_t start = needle__variant_number(names->offsets, names->offset_size, id);
    size_t end = needle__variant_number(names->offsets, names->offset_size, id + 1);
    if (start > end || end > names->data.left)
        return needle__variant_invalid(err, "a name lies outside its metadata");
    *out = (needle__bytes){names->data.next + start, end - start};
    return NEEDLE_OK;
}

needle_status needle__variant_container(needle__bytes value, needle__variant_table *out, needle_error *err)
{
    uint8_t first;
    if (!needle__bytes_copy(&value, &first, 1))
        return cut_short(err);
    unsigned header = first >> 2;
    bool is_large = header & 4;
    *out = (needle__variant_table){.offset_size = (header & 3) + 1};
    if ((first & 3) == NEEDLE__VARIANT_OBJECT) {
        out->id_size = (header >> 2 & 3) + 1;
        is_large = header & 16;
    }
    return take_table(value, is_large ? 4 : 1, out, err);
}

static needle_status primitive_size(needle__bytes rest, unsigned id, size_t *size, needle_error *err)
{
    if (id >= NEEDLE__COUNT(primitives))
        return needle__fail(err, NEEDLE_EUNSUPPORTED, "a variant holds the unknown type %u", id);
    *size = primitives[id].width + (primitives[id].type == NEEDLE__DECIMAL);
    if (needle__field_is_bytes(&primitives[id]))
        *size = sizeof(uint32_t) + (rest.left >= sizeof(uint32_t) ? needle__load32(rest.next) : 0);
    return NEEDLE_OK;
}

needle_status needle__variant_trim(needle__bytes *value, needle_error *err)
{
    needle__bytes rest = *value;
    uint8_t first;
    if (!needle__bytes_copy(&rest, &first, 1))
        return cut_short(err);
    size_t size = first >> 2;
    if ((first & 3) == NEEDLE__VARIANT_PRIMITIVE) {
        NEEDLE__TRY(primitive_size(rest, first >> 2, &size, err));
    } else if ((first & 3) != NEEDLE__VARIANT_SHORT_STRING) {
        needle__variant_table table;
        NEEDLE__TRY(needle__variant_container(*value, &table, err));
        size = (size_t)(table.data.next - rest.next) + table.data.left;
    }
    if (size > rest.left)
        return cut_short(err);
    value->left = 1 + size;
    return NEEDLE_OK;
}

typedef struct {
    const needle__variant_table *names;
    size_t unread; /* bytes of the value: offsets that lead to one place many times would exceed them */
    size_t limit;  /* of the output's size */
    needle__buf *out;
    needle_error *err;
} printer;

static needle_status print_string(printer *p, needle__bytes text)
{
    if (text.left > NEEDLE__VARIANT_MAX_BYTES)
        return needle__variant_too_large(p->err);
    if (text.left > 0 && !needle__utf8_valid(text.next, text.left))
        return needle__variant_invalid(p->err, "a string is not UTF-8");
    needle__json_quote(p->out, text.next, text.left);
    return NEEDLE_OK;
}

static needle_status print_decimal(printer *p, needle__bytes in, const needle__field *type)
{
    char text[NEEDLE__SCALAR_TEXT];
    needle__column digits = needle__scalar_column(type, in.next + 1);
    if (in.next[0] > MOST_DECIMAL_DIGITS)
        return needle__variant_invalid(p->err, "a decimal has a scale above 38");
    char *end = needle__put_decimal(text, needle__wide_load(&digits, 0), in.next[0]);
    needle__buf_append(p->out, text, (size_t)(end - text));
    return NEEDLE_OK;
}

/* `in` is all that follows the first byte. */
static needle_status print_primitive(printer *p, needle__bytes in, unsigned id)
{
    static const char *const words[] = {[NULL_ID] = "null", [TRUE_ID] = "true", [FALSE_ID] = "false"};
    const needle__field *type = &primitives[id];
    if (needle__field_is_bytes(type))
        in = (needle__bytes){in.next + sizeof(uint32_t), in.left - sizeof(uint32_t)};
    if (type->type == NEEDLE__UTF8)
        return print_string(p, in);
    if (type->type == NEEDLE__DECIMAL)
        return print_decimal(p, in, type);
    if (id < NEEDLE__COUNT(words)) {
        needle__buf_text(p->out, words[id]);
    } else if (type->type == NEEDLE__BINARY) {
        needle__buf_byte(p->out, '"');
        needle__base64_encode(in, p->out);
        needle__buf_byte(p->out, '"');
    } else {
        _Alignas(16) uint8_t aligned[16];
        needle__column value = needle__scalar_column(type, memcpy(aligned, in.next, in.left));
        needle__text_json(&value, 0, p->out);
    }
    return NEEDLE_OK;
}

/* Names are in order, so one that repeats follows itself. */
static needle_status print_name(printer *p, const needle__variant_table *object, size_t i,
                                needle__bytes *last)
{
    needle__bytes name;
    NEEDLE__TRY(needle__variant_name(p->names, needle__variant_number(object->ids, object->id_size, i), &name,
                                     p->err));
    if (i > 0 && needle__bytes_compare(name, *last) == 0)
        return needle__variant_invalid(p->err, "an object has two fields of one name");
    *last = name;
    NEEDLE__TRY(print_string(p, name));
    needle__buf_byte(p->out, ':');
    return NEEDLE_OK;
}

static needle_status print_value(printer *p, needle__bytes value, int depth);

static needle_status print_container(printer *p, needle__bytes value, bool is_object, int depth)
{
    needle__variant_table table;
    needle__bytes last_name = {0};
    if (depth >= NEEDLE__VARIANT_MAX_DEPTH)
        return needle__fail(p->err, NEEDLE_ELIMIT, "a variant nests deeper than the limit of %d levels",
                            NEEDLE__VARIANT_MAX_DEPTH);
    NEEDLE__TRY(needle__variant_container(value, &table, p->err));
    needle__buf_byte(p->out, is_object ? '{' : '[');
    for (size_t i = 0; i < table.count; i++) {
        size_t offset = needle__variant_number(table.offsets, table.offset_size, i);
        if (offset >= table.data.left)
            return cut_short(p->err);
        if (i > 0)
            needle__buf_byte(p->out, ',');
        if (is_object)
            NEEDLE__TRY(print_name(p, &table, i, &last_name));
        NEEDLE__TRY(
            print_value(p, (needle__bytes){table.data.next + offset, table.data.left - offset}, depth + 1));
    }
    needle__buf_byte(p->out, is_object ? '}' : ']');
    return NEEDLE_OK;
}

static needle_status print_value(printer *p, needle__bytes value, int depth)
{
    NEEDLE__TRY(needle__variant_trim(&value, p->err));
    needle__variant_kind kind = value.next[0] & 3;
    needle__bytes rest = {value.next + 1, value.left - 1};
    size_t own_size = kind >= NEEDLE__VARIANT_OBJECT ? 1 : value.left;
    if (own_size > p->unread)
        return needle__variant_invalid(p->err, "its values overlap");
    p->unread -= own_size;

    if (kind == NEEDLE__VARIANT_PRIMITIVE)
        NEEDLE__TRY(print_primitive(p, rest, value.next[0] >> 2));
    else if (kind == NEEDLE__VARIANT_SHORT_STRING)
        NEEDLE__TRY(print_string(p, rest));
    else
        NEEDLE__TRY(print_container(p, value, kind == NEEDLE__VARIANT_OBJECT, depth));
    if (p->out->size > p->limit)
        return needle__variant_too_large(p->err);
    return needle__buf_status(p->out, p->err);
}

needle_status needle__variant_json(const needle__variant_table *names, needle__bytes value, needle__buf *out,
                                   needle_error *err)
{
    printer p = {names, value.left, out->size + NEEDLE__VARIANT_MAX_BYTES, out, err};
    return print_value(&p, value, 0);
}

/* The id of the primitive type, or -1. */
static int id_of(const needle__field *field)
{
    if (field->type == NEEDLE__DECIMAL && field->precision <= MOST_DECIMAL_DIGITS)
        return DECIMAL4_ID + (field->precision > 9) + (field->precision > 18);
    for (size_t id = 0; id < NEEDLE__COUNT(primitives); id++) {
        if (primitives[id].type == field->type && needle__field_same(field, &primitives[id], NEEDLE__BY_NAME))
            return (int)id;
    }
    return -1;
}

bool needle__variant_holds(const needle__field *field)
{
    return id_of(field) >= 0;
}

/* A value with more digits than its column declares takes a wider type, and so keeps them. */
static void put_decimal(const needle__field *field, needle__bytes value, needle__buf *out)
{
    __int128 number;
    memcpy(&number, value.next, sizeof number);
    int id = id_of(field);
    while (id < DECIMAL16_ID && number >> (8 * primitives[id].width - 1) != number >> 127)
        id++;
    needle__buf_byte(out, (uint8_t)(id << 2));
    needle__buf_byte(out, (uint8_t)field->scale);
    needle__buf_append(out, value.next, primitives[id].width);
}

void needle__variant_put(const needle__column *column, size_t row, needle__buf *out)
{
    const needle__field *field = column->field;
    assert(needle__variant_holds(field));
    if (field->type == NEEDLE__BOOL) {
        needle__buf_byte(out, (needle__bit(column->data.data, row) ? TRUE_ID : FALSE_ID) << 2);
        return;
    }
    needle__bytes value = needle__column_value(column, row);
    if (field->type == NEEDLE__DECIMAL) {
        put_decimal(field, value, out);
        return;
    }
    needle__buf_byte(out, (uint8_t)(id_of(field) << 2));
    if (needle__field_is_bytes(field))
        needle__buf_append(out, &(uint32_t){(uint32_t)value.left}, sizeof(uint32_t));
    needle__buf_append(out, value.next, value.left);
}
