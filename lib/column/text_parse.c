/* Parses values from text. Blanks around a value are ignored, unless the value is itself text. */
#include <stdio.h>

#include "base/digest.h"
#include "base/memory.h"
#include "base/utf8.h"
#include "column/scalar.h"
#include "column/text.h"

enum { QUOTED_BYTES = 100, MS_NS = 1000000 };
enum { FIRST_DAY = -719162, LAST_DAY = 2932896 }; /* 0001-01-01 and 9999-12-31 */

static const int64_t day_ns = INT64_C(1000000000) * NEEDLE__DAY_SECONDS;

int64_t needle__time_unit_ns(const needle__field *field)
{
    switch (field->type) {
    case NEEDLE__TIMESTAMP:
    case NEEDLE__DURATION:
        return (int64_t)needle__powers_of_ten[9 - field->scale];
    case NEEDLE__DATE:
        return day_ns;
    case NEEDLE__INT:
    case NEEDLE__UINT:
        return MS_NS;
    default:
        return 0;
    }
}

static bool is_blank(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

static needle_text trim(needle_text text)
{
    for (; text.size > 0 && is_blank(text.data[0]); text.size--)
        text.data++;
    while (text.size > 0 && is_blank(text.data[text.size - 1]))
        text.size--;
    return text.size > 0 ? text : (needle_text){"", 0};
}

static bool is_word(needle_text text, const char *word)
{
    size_t i = 0;
    while (i < text.size && word[i] && (text.data[i] | 0x20) == word[i])
        i++;
    return i == text.size && !word[i];
}

static const char *read_bool(needle_text text, uint8_t *out)
{
    bool digit = text.size == 1 && (text.data[0] == '0' || text.data[0] == '1');
    *out = digit ? text.data[0] == '1' : is_word(text, "true");
    return digit || *out || is_word(text, "false") ? NULL : "expected true or false";
}

static const char *read_uuid(needle_text text, uint8_t *out)
{
    char digits[33] = "";
    size_t count = 0;
    bool dashes = text.size == 36, ok = dashes || text.size == 32;
    for (size_t i = 0; ok && i < text.size; i++) {
        if (dashes && (i == 8 || i == 13 || i == 18 || i == 23))
            ok = text.data[i] == '-';
        else
            digits[count++] = text.data[i];
    }
    return ok && needle__hex_parse(digits, out, 16)
               ? NULL
               : "expected 32 hexadecimal digits, with or without dashes";
}

static const char *read_temporal(const needle__field *field, needle_text text, needle__wide *out)
{
    bool is_date = field->type == NEEDLE__DATE, bare_date;
    /* 20240131 is far likelier a mistyped date than a count of days, so that is refused. */
    bool dashed = text.size > 4 && text.data[4] == '-';
    if (!dashed && !needle__read_exact(text, 0, false, out)) {
        if (!is_date || out->limbs[0] <= (uint64_t)(out->negative ? -FIRST_DAY : LAST_DAY))
            return NULL;
        return "a number counts days since 1970, and this one is outside the years 1 to 9999; write "
               "2024-01-31";
    }
    if (is_date && !dashed && !needle__read_exact(text, NEEDLE__MAX_DIGITS / 2, false, out))
        return "a number counts whole days since 1970; write 2024-01-31";
    __int128 ns;
    const char *why = field->type == NEEDLE__TIME ? needle__read_time(text, &ns)
                                                  : needle__read_instant(text, &ns, &bare_date);
    int64_t unit = is_date ? day_ns : (int64_t)needle__powers_of_ten[9 - field->scale];
    if (why || ns % unit != 0)
        return why ? why : "it is finer than the column's unit";
    *out = needle__wide_from(ns / unit);
    return NULL;
}

static const char *read_integral(const needle__field *field, needle_text text, uint8_t *out)
{
    needle__wide number;
    const char *why;
    /* An integer takes no exponent: "1.23457E+11" is how a spreadsheet shows one whose digits it has lost. */
    if (field->type == NEEDLE__INT || field->type == NEEDLE__UINT)
        why = needle__read_exact(text, 0, false, &number);
    else if (field->type == NEEDLE__DECIMAL)
        why = needle__read_exact(text, field->scale, true, &number);
    else
        why = read_temporal(field, text, &number);
    return why || needle__wide_store(&number, field, out) ? why : "out of range";
}

static const char *read_binary(const needle__field *field, needle_text text, needle__buf *spill,
                               needle__bytes *value)
{
    spill->size = 0;
    if (!needle__buf_unbase64(spill, text.data, text.size, NEEDLE__BASE64_STANDARD) &&
        !needle__buf_unbase64(spill, text.data, text.size, NEEDLE__BASE64_URL))
        return "expected base64";
    *value = needle__buf_bytes(spill);
    if (field->type == NEEDLE__FIXED && spill->size != field->width)
        return "its base64 holds another number of bytes";
    return NULL;
}

const char *needle__scalar_read(const needle__field *field, needle_text text, needle__scalar_room *room,
                                needle__bytes *value)
{
    *value = (needle__bytes){room->fixed, field->width};
    switch (field->type) {
    case NEEDLE__BOOL:
        value->left = 1;
        return read_bool(trim(text), room->fixed);
    case NEEDLE__FLOAT:
        return needle__read_float(trim(text), field->width, room->fixed);
    case NEEDLE__UTF8:
    case NEEDLE__JSON:
        *value = (needle__bytes){(const uint8_t *)text.data, text.size};
        return needle__utf8_valid(text.data, text.size) ? NULL : "it is not UTF-8";
    case NEEDLE__BINARY:
    case NEEDLE__FIXED:
        return read_binary(field, trim(text), &room->spill, value);
    case NEEDLE__UUID:
        return read_uuid(trim(text), room->fixed);
    case NEEDLE__DURATION:
        return needle__read_duration(trim(text), field, room->fixed);
    case NEEDLE__INTERVAL:
        return needle__read_interval(trim(text), room->fixed);
    case NEEDLE__NULL:
    case NEEDLE__LIST:
    case NEEDLE__MAP:
    case NEEDLE__STRUCT:
        return "that type has no text form";
    default:
        return read_integral(field, trim(text), room->fixed);
    }
}

static void quote(needle_text text, needle__buf *out)
{
    size_t size = NEEDLE__MIN(text.size, QUOTED_BYTES);
    while (size > 0 && size < text.size && (text.data[size] & 0xc0) == 0x80)
        size--;
    needle__buf_byte(out, '"');
    for (size_t i = 0; i < size; i++) {
        if (text.data[i])
            needle__buf_byte(out, (uint8_t)text.data[i]);
        else
            needle__buf_text(out, "\\x00");
    }
    needle__buf_text(out, size < text.size ? "...\"" : "\"");
}

needle_status needle__scalar_parse(const needle__field *field, needle_text text, needle__scalar_room *room,
                                   needle__bytes *value, needle_error *err)
{
    const char *why = needle__scalar_read(field, text, room, value);
    if (!why || room->spill.failed)
        return needle__buf_status(&room->spill, err);
    needle__buf message = {0};
    quote(text, &message);
    needle__buf_text(&message, " is not a valid ");
    needle__field_describe(field, &message);
    if (field->name && field->name[0])
        needle__buf_printf(&message, " for column \"%s\"", field->name);
    needle__error_set(err, NEEDLE_EINVAL, "%s: %s", needle__buf_string(&message), why);
    needle__buf_release(&message);
    return NEEDLE_EINVAL;
}

needle_status needle__text_parse(needle__column *column, needle_text text, size_t count, needle_error *err)
{
    needle__scalar_room room = {0};
    needle__bytes value;
    needle_status st = needle__scalar_parse(column->field, text, &room, &value, err);
    if (st == NEEDLE_OK)
        st = needle__column_append_value(column, value, count, err);
    needle__buf_release(&room.spill);
    return st;
}

/* Eight digits such as 20240131 are far likelier a date than a moment of the first day of 1970. */
static needle_status refuse_compact_date(needle_text bound, needle_error *err)
{
    char date[sizeof "2024-01-31"];
    __int128 ns;
    bool bare_date;
    if (bound.size != 8 || bound.data[0] < '1' || bound.data[0] > '9')
        return NEEDLE_OK;
    snprintf(date, sizeof date, "%.4s-%.2s-%.2s", bound.data, bound.data + 4, bound.data + 6);
    if (needle__read_instant((needle_text){date, sizeof date - 1}, &ns, &bare_date))
        return NEEDLE_OK;
    return needle__fail(err, NEEDLE_EINVAL,
                        "\"%.8s\" is ambiguous: write %s for the date, or +%.8s for milliseconds since 1970",
                        bound.data, date, bound.data);
}

needle_status needle__text_parse_bound(const char *text, bool upper, __int128 *ns, needle_error *err)
{
    needle_text bound = trim((needle_text){text, strlen(text)});
    NEEDLE__TRY(refuse_compact_date(bound, err));
    needle__wide ms;
    if (!needle__read_exact(bound, 0, false, &ms) && needle__wide_is_small(&ms)) {
        *ns = (__int128)ms.limbs[0] * (ms.negative ? -MS_NS : MS_NS) + (upper ? MS_NS - 1 : 0);
        return NEEDLE_OK;
    }
    bool bare_date;
    const char *why = needle__read_instant(bound, ns, &bare_date);
    if (why)
        return needle__fail(err, NEEDLE_EINVAL, "\"%s\" is not a time: %s", text, why);
    *ns += bare_date && upper ? day_ns - 1 : 0;
    return NEEDLE_OK;
}

static bool starts_with_blank(const uint8_t *text, size_t size)
{
    uint32_t c;
    return needle__utf8_next(text, size, &c) > 0 &&
           (c == ' ' || (c >= '\t' && c <= '\r') || c == 0xa0 || (c >= 0x2000 && c <= 0x200b) ||
            c == 0x202f || c == 0x205f || c == 0x3000 || c == 0xfeff);
}

bool needle__ends_in_blank(needle__bytes text)
{
    if (text.left == 0)
        return false;
    size_t last = text.left - 1;
    while (last > 0 && (text.next[last] & 0xc0) == 0x80)
        last--;
    return starts_with_blank(text.next, text.left) || starts_with_blank(text.next + last, text.left - last);
}
