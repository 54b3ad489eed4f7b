/* Prints values as text and as JSON. */
#include "base/json.h"
#include "base/json_tokens.h"
#include "column/scalar.h"
#include "column/text.h"

/* Not needle__buf_base64(), whose encoder is for secrets: it takes constant time, and much more of it. */
void needle__base64_encode(needle__bytes bytes, needle__buf *out)
{
    static const uint8_t letters[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    uint8_t *p = needle__buf_extend(out, (bytes.left + 2) / 3 * 4);
    for (size_t i = 0; p && i < bytes.left; i += 3, p += 4) {
        const uint8_t *in = bytes.next + i;
        size_t left = bytes.left - i;
        uint32_t group =
            (uint32_t)in[0] << 16 | (left > 1 ? (uint32_t)in[1] << 8 : 0) | (left > 2 ? in[2] : 0);
        p[0] = letters[group >> 18];
        p[1] = letters[group >> 12 & 63];
        p[2] = left > 1 ? letters[group >> 6 & 63] : '=';
        p[3] = left > 2 ? letters[group & 63] : '=';
    }
}

static char *put_uuid(char *out, const uint8_t *bytes)
{
    static const char hex[] = "0123456789abcdef";
    for (size_t i = 0; i < 16; i++) {
        if (i == 4 || i == 6 || i == 8 || i == 10)
            *out++ = '-';
        *out++ = hex[bytes[i] >> 4];
        *out++ = hex[bytes[i] & 15];
    }
    return out;
}

char *needle__put_scalar(char *out, const needle__column *column, size_t row)
{
    const needle__field *field = column->field;
    switch (field->type) {
    case NEEDLE__BOOL:
        return stpcpy(out, needle__bit(column->data.data, row) ? "true" : "false");
    case NEEDLE__UINT:
        return needle__put_uint(out, (uint64_t)needle__column_int(column, row));
    case NEEDLE__FLOAT:
        return needle__put_float(out, needle__column_value(column, row).next, field->width);
    case NEEDLE__DECIMAL:
        return needle__put_decimal(out, needle__wide_load(column, row), field->scale);
    case NEEDLE__DATE:
        return needle__put_date(out, needle__column_int(column, row));
    case NEEDLE__TIME:
        return needle__put_time(out, needle__column_int(column, row), field->scale);
    case NEEDLE__TIMESTAMP:
        return needle__put_timestamp(out, needle__column_int(column, row), field->scale, field->utc);
    case NEEDLE__DURATION:
        return needle__put_duration(out, needle__column_int(column, row), field->scale);
    case NEEDLE__INTERVAL:
        return needle__put_interval(out, needle__column_value(column, row).next);
    case NEEDLE__UUID:
        return put_uuid(out, needle__column_value(column, row).next);
    default:
        return needle__put_int(out, needle__column_int(column, row));
    }
}

/* Where the text of one scalar may be written, or NULL. */
static char *room(needle__buf *out)
{
    return needle__buf_reserve(out, NEEDLE__SCALAR_TEXT) ? (char *)out->data + out->size : NULL;
}

static void keep(needle__buf *out, const char *end)
{
    out->size = (size_t)(end - (const char *)out->data);
}

static bool is_binary(const needle__field *field)
{
    return field->type == NEEDLE__BINARY || field->type == NEEDLE__FIXED;
}

void needle__text_format(const needle__column *column, size_t row, needle__buf *out)
{
    if (needle__column_is_null(column, row))
        return;
    if (needle__field_is_nested(column->field)) {
        needle__text_jsonl(column, row, out);
    } else if (needle__field_is_text(column->field)) {
        needle__bytes text = needle__column_value(column, row);
        needle__buf_append(out, text.next, text.left);
    } else if (is_binary(column->field)) {
        needle__base64_encode(needle__column_value(column, row), out);
    } else {
        char *p = room(out);
        if (p)
            keep(out, needle__put_scalar(p, column, row));
    }
}

static void json_scalar(const needle__column *column, size_t row, unsigned style, needle__buf *out)
{
    char *p = room(out);
    if (!p)
        return;
    bool is_int64 = column->field->type < NEEDLE__FLOAT && column->field->width == sizeof(int64_t);
    if (column->field->type <= NEEDLE__FLOAT && !(is_int64 && style & NEEDLE__JSON_INT64_AS_STRING)) {
        char *end = needle__put_scalar(p, column, row);
        if (column->field->type != NEEDLE__FLOAT || end[-1] <= '9') { /* not NaN or Infinity */
            keep(out, end);
            return;
        }
    }
    *p = '"';
    p = needle__put_scalar(p + 1, column, row);
    *p = '"';
    keep(out, p + 1);
}

/* False, with nothing appended, for text that is not JSON, which other writers' files may hold. */
static bool embed_json(needle__bytes text, needle__buf *out)
{
    needle__json_cursor in = {.next = (const char *)text.next, .end = (const char *)text.next + text.left};
    bool valid = needle__json_skip(&in) && needle__json_peek(&in) == 0 && in.next == in.end;
    out->failed |= in.unescaped.failed;
    needle__buf_release(&in.unescaped);
    uint8_t *copy = valid ? needle__buf_extend(out, text.left) : NULL;
    for (size_t i = 0; copy && i < text.left; i++) /* a line end can only be between tokens */
        copy[i] = text.next[i] == '\n' || text.next[i] == '\r' ? ' ' : text.next[i];
    return valid;
}

static void json_struct(const needle__column *column, size_t row, unsigned style, needle__buf *out)
{
    needle__buf_byte(out, '{');
    for (size_t i = 0; i < column->field->child_count; i++) {
        needle__json_next(out, column->field->children[i].name);
        needle__text_json_as(&column->children[i], row, style, out);
    }
    needle__buf_byte(out, '}');
}

static void json_entry(const needle__column *entries, size_t row, bool as_member, unsigned style,
                       needle__buf *out)
{
    const needle__column *keys = &entries->children[0], *values = &entries->children[1];
    if (as_member) {
        needle__bytes name = needle__column_value(keys, row);
        needle__json_quote(out, name.next, name.left);
        needle__buf_byte(out, ':');
        needle__text_json_as(values, row, style, out);
        return;
    }
    needle__buf_text(out, "{\"key\":");
    needle__text_json_as(keys, row, style, out);
    needle__buf_text(out, ",\"value\":");
    needle__text_json_as(values, row, style, out);
    needle__buf_byte(out, '}');
}

static void json_items(const needle__column *column, size_t row, unsigned style, needle__buf *out)
{
    bool is_map = column->field->type == NEEDLE__MAP;
    bool is_object = is_map && needle__field_is_text(column->field->children->children);
    const int32_t *offsets = needle__column_offsets(column) + row;
    needle__buf_byte(out, is_object ? '{' : '[');
    for (int32_t i = offsets[0]; i < offsets[1]; i++) {
        if (i > offsets[0])
            needle__buf_byte(out, ',');
        if (is_map)
            json_entry(column->children, (size_t)i, is_object, style, out);
        else
            needle__text_json_as(column->children, (size_t)i, style, out);
    }
    needle__buf_byte(out, is_object ? '}' : ']');
}

void needle__text_json_as(const needle__column *column, size_t row, unsigned style, needle__buf *out)
{
    if (needle__column_is_null(column, row)) {
        needle__buf_text(out, "null");
    } else if (needle__field_is_text(column->field)) {
        needle__bytes text = needle__column_value(column, row);
        if (!(style & NEEDLE__JSON_EMBEDDED) || column->field->type != NEEDLE__JSON || !embed_json(text, out))
            needle__json_quote(out, text.next, text.left);
    } else if (is_binary(column->field)) {
        needle__buf_byte(out, '"');
        needle__base64_encode(needle__column_value(column, row), out);
        needle__buf_byte(out, '"');
    } else if (!needle__field_is_nested(column->field)) {
        json_scalar(column, row, style, out);
    } else if (column->field->type == NEEDLE__STRUCT) {
        json_struct(column, row, style, out);
    } else {
        json_items(column, row, style, out);
    }
}

void needle__text_json(const needle__column *column, size_t row, needle__buf *out)
{
    needle__text_json_as(column, row, 0, out);
}

void needle__text_jsonl(const needle__column *column, size_t row, needle__buf *out)
{
    needle__text_json_as(column, row, NEEDLE__JSON_EMBEDDED, out);
}

void needle__text_instant(int64_t ms, needle__buf *out)
{
    char *p = room(out);
    if (p)
        keep(out, needle__put_timestamp(p, ms, 3, true));
}
