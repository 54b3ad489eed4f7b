/* Parses the keys that users type into canonical keys, and prints canonical keys as such text. */
#include "base/memory.h"
#include "column/key.h"
#include "column/key_form.h"
#include "column/scalar.h"
#include "column/text.h"

static const char unit_separator[] = "\x1f", bars[] = "||";

/* Fills up to `room` parts, and returns how many there are. */
static size_t split_at(needle_text text, const char *separator, size_t room, needle_text *out)
{
    size_t width = strlen(separator);
    for (size_t count = 0;; count++) {
        const char *next = text.size > 0 ? memmem(text.data, text.size, separator, width) : NULL;
        size_t size = next ? (size_t)(next - text.data) : text.size;
        if (count < room)
            out[count] = (needle_text){text.data, size};
        if (!next)
            return count + 1;
        text = (needle_text){next + width, text.size - size - width};
    }
}

static size_t split_parts(needle_text text, size_t room, needle_text *out)
{
    size_t found = split_at(text, unit_separator, room, out);
    return found == 1 ? split_at(text, bars, room, out) : found;
}

needle_status needle__key_split(needle_text text, size_t part_count, needle_text *out, needle_error *err)
{
    out[0] = text;
    if (part_count == 1)
        return NEEDLE_OK;
    size_t found = split_parts(text, part_count, out);
    if (found == part_count)
        return NEEDLE_OK;
    return needle__fail(err, NEEDLE_EINVAL,
                        "the key \"%.*s\" has %zu part%s, but %zu are needed, separated by || or U+001F",
                        (int)(text.size < 200 ? text.size : 200), text.size ? text.data : "", found,
                        found == 1 ? "" : "s", part_count);
}

static bool is_spelled_as_stored(const needle__field *field)
{
    return needle__field_is_text(field) || field->type == NEEDLE__NULL;
}

/* A first unit is stored as its scale plus one, or as this. */
enum { FIRST_UNIT_DAYS = -1 };

static int32_t first_unit(const needle__field *field)
{
    if (needle__key_has_first_unit(field))
        return field->precision;
    return field->type == NEEDLE__DATE ? FIRST_UNIT_DAYS : field->scale + 1;
}

static needle__field in_first_unit(const needle__field *field)
{
    if (field->precision == FIRST_UNIT_DAYS)
        return (needle__field){.name = field->name, .type = NEEDLE__DATE, .width = 4};
    needle__field first = *field;
    first.scale = NEEDLE__MIN(NEEDLE__MAX(field->precision, 1) - 1, field->scale) / 3 * 3;
    return first;
}

/* Text, UUIDs and base64 are three spellings of bytes, and 0.1 is another key in each width of float. */
static bool fixes_spelling(const needle__field *was, const needle__field *now)
{
    if (needle__field_is_text(was))
        return !needle__field_is_text(now);
    return was->type == NEEDLE__UUID || was->type == NEEDLE__FLOAT ||
           (was->type == NEEDLE__FIXED && now->type == NEEDLE__UUID);
}

void needle__key_keep_spelling(const needle__field *was, needle__field *now)
{
    if (was->type == NEEDLE__NULL || !needle__key_compatible(was, now))
        return;
    if (fixes_spelling(was, now)) {
        needle__field_retype(now, was);
        return;
    }
    needle__field_common(was, now, now);
    if (now->type < NEEDLE__TIME || now->type >= NEEDLE__UTF8)
        return;
    now->precision = first_unit(was) == now->scale + 1 ? 0 : first_unit(was);
}

static bool is_count(needle_text text)
{
    size_t digits = 0;
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] >= '0' && text.data[i] <= '9')
            digits++;
        else if (!strchr(digits == 0 ? "+- \t" : ". \t", text.data[i]))
            return false;
    }
    return digits > 0;
}

static needle_status parse_part(const needle__field *field, needle_text text, bool last, needle__buf *out,
                                needle_error *err)
{
    needle__field first;
    if (needle__key_has_first_unit(field) && is_count(text)) {
        first = in_first_unit(field);
        field = &first;
    }
    /* Text is not checked to be UTF-8, so that a value which a file wrongly holds can still be found. */
    needle__bytes value = {(const uint8_t *)text.data, text.size};
    needle__scalar_room room = {0};
    needle_status st =
        is_spelled_as_stored(field) ? NEEDLE_OK : needle__scalar_parse(field, text, &room, &value, err);
    if (st == NEEDLE_OK && needle__key_is_bytes(field)) {
        needle__key_put_bytes(value, last, out);
    } else if (st == NEEDLE_OK) {
        needle__column column = needle__scalar_column(field, value.next);
        needle__key_put_value(&column, 0, last, out);
    }
    needle__buf_release(&room.spill);
    return st;
}

needle_status needle__key_parse(const needle__field *const *parts, size_t part_count, needle_text text,
                                needle__buf *out, needle_error *err)
{
    needle_text texts[NEEDLE__MAX_KEY_PARTS];
    if (part_count == 0 || part_count > NEEDLE__MAX_KEY_PARTS)
        return needle__fail(err, NEEDLE_EINVAL, "a key has 1 to %d parts", NEEDLE__MAX_KEY_PARTS);
    NEEDLE__TRY(needle__key_split(text, part_count, texts, err));
    for (size_t i = 0; i < part_count; i++)
        NEEDLE__TRY(parse_part(parts[i], texts[i], i + 1 == part_count, out, err));
    return needle__buf_status(out, err);
}

needle_status needle__key_parse_leading(const needle__field *const *parts, size_t part_count,
                                        needle_text text, needle__buf *out, size_t *given, needle_error *err)
{
    needle_text texts[NEEDLE__MAX_KEY_PARTS];
    *given = split_parts(text, part_count, texts);
    if (*given >= part_count)
        return needle__key_parse(parts, part_count, text, out, err);
    for (size_t i = 0; i < *given; i++)
        NEEDLE__TRY(parse_part(parts[i], texts[i], false, out, err));
    return needle__buf_status(out, err);
}

static bool take_bytes(needle__bytes *in, bool last, needle__buf *out)
{
    for (uint8_t byte; needle__bytes_copy(in, &byte, 1); needle__buf_byte(out, byte)) {
        uint8_t next;
        if (byte != 0 || last)
            continue;
        if (!needle__bytes_copy(in, &next, 1))
            return false;
        if (next != NEEDLE__KEY_ESCAPE)
            return next == 0;
    }
    return last;
}

static bool take_float(needle__bytes *in, const needle__field *field, uint8_t *out)
{
    const uint64_t sign = UINT64_C(1) << 63;
    uint64_t bits;
    double value;
    if (!needle__bytes_copy(in, &bits, sizeof bits))
        return false;
    bits = __builtin_bswap64(bits);
    bits = bits & sign ? bits ^ sign : ~bits;
    memcpy(&value, &bits, sizeof value);
    needle__float_store(value, field->width, out);
    return true;
}

/* A negative number is gathered inverted, as its size less one. */
static bool take_floor(needle__bytes *in, needle__wide *value)
{
    uint8_t head, byte;
    if (!needle__bytes_copy(in, &head, 1))
        return false;
    *value = (needle__wide){.negative = head < NEEDLE__KEY_POSITIVE};
    for (int left = value->negative ? NEEDLE__KEY_NEGATIVE - head : head - NEEDLE__KEY_POSITIVE;
         left-- > 0;) {
        if (!needle__bytes_copy(in, &byte, 1) ||
            !needle__wide_multiply(value, 256, value->negative ? (uint8_t)~byte : byte))
            return false;
    }
    return true;
}

static bool take_number(needle__bytes *in, const needle__field *field, bool last, uint8_t *out)
{
    needle__wide value;
    uint8_t end;
    if (!take_floor(in, &value))
        return false;
    for (int32_t left = needle__wide_scale(field); left > 0; left -= 2) {
        uint8_t byte = 1;
        if (in->left > 0 && in->next[0] != 0)
            needle__bytes_copy(in, &byte, 1);
        uint64_t base = left == 1 ? 10 : 100, step = 100 / base, digit = (byte - 1U) / step;
        if (byte > 100 || (byte - 1U) % step != 0 ||
            !needle__wide_multiply(&value, base, value.negative ? base - 1 - digit : digit))
            return false;
    }
    return needle__wide_multiply(&value, 1, value.negative) &&
           (field->type != NEEDLE__DATE || needle__wide_divide(&value, NEEDLE__DAY_SECONDS) == 0) &&
           (last || (needle__bytes_copy(in, &end, 1) && end == 0)) && needle__wide_store(&value, field, out);
}

static bool format_part(needle__bytes *in, const needle__field *field, bool last, needle__buf *scratch,
                        needle__buf *out)
{
    uint8_t fixed[NEEDLE__WIDE_BYTES] = {0};
    needle__column column = needle__scalar_column(field, fixed);
    bool ok;
    scratch->size = 0;
    if (is_spelled_as_stored(field))
        return take_bytes(in, last, out);
    if (field->type == NEEDLE__BOOL) {
        ok = needle__bytes_copy(in, fixed, 1) && fixed[0] <= 1;
    } else if (field->type == NEEDLE__FLOAT) {
        ok = take_float(in, field, fixed);
    } else if (!needle__key_is_bytes(field)) {
        ok = take_number(in, field, last, fixed);
    } else if (field->type == NEEDLE__UUID || field->type == NEEDLE__INTERVAL) {
        ok = take_bytes(in, last, scratch) && scratch->size == field->width;
        column.data.data = scratch->data;
    } else {
        ok = take_bytes(in, last, scratch);
        needle__base64_encode(needle__buf_bytes(scratch), out);
        return ok;
    }
    if (ok)
        needle__text_format(&column, 0, out);
    return ok;
}

/* Sets *has_bar if the text of any part holds a '|'. */
static bool format_parts(const needle__field *const *parts, size_t part_count, needle__bytes key,
                         const char *separator, needle__buf *out, bool *has_bar)
{
    needle__buf scratch = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < part_count; i++) {
        needle__buf_text(out, i > 0 ? separator : "");
        size_t start = out->size;
        ok = format_part(&key, parts[i], i + 1 == part_count, &scratch, out);
        *has_bar |= out->size > start && memchr(out->data + start, '|', out->size - start);
    }
    out->failed |= scratch.failed;
    needle__buf_release(&scratch);
    return ok && key.left == 0;
}

needle_status needle__key_format(const needle__field *const *parts, size_t part_count, needle__bytes key,
                                 needle__buf *out, needle_error *err)
{
    size_t start = out->size;
    bool has_bar = false, ok = format_parts(parts, part_count, key, bars, out, &has_bar);
    if (ok && has_bar && part_count > 1) {
        out->size = start;
        ok = format_parts(parts, part_count, key, unit_separator, out, &has_bar);
    }
    NEEDLE__TRY(needle__buf_status(out, err));
    return ok ? NEEDLE_OK : needle__fail(err, NEEDLE_ECORRUPT, "a stored key does not fit its columns");
}
