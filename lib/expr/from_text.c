/* Evaluates casts from text. They accept more than column/text.h does, and round a number that
 * column/text.h would refuse. */
#include <math.h>

#include "base/memory.h"
#include "column/scalar.h"
#include "expr/lex.h"
#include "expr/term.h"
#include "expr/text_cursor.h"

static int hex_digit(uint8_t c)
{
    if (c >= '0' && c <= '9')
        return c - '0';
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'f' ? (c | 0x20) - 'a' + 10 : -1;
}

static bool read_bool(needle__value *value)
{
    static const char *const words[] = {"false", "true", "f", "t", "0", "1", "no", "yes", "n", "y"};
    for (size_t i = 0; i < NEEDLE__COUNT(words); i++) {
        if (needle__same_word(value->bytes, words[i])) {
            value->exact = i % 2;
            return true;
        }
    }
    return false;
}

/* Drops each underscore that stands between two digits below `base`. */
static needle__bytes without_underscores(needle__bytes text, int base, needle__buf *room)
{
    if (!memchr(text.next, '_', text.left) || !needle__buf_reserve(room, text.left))
        return text;
    size_t size = 0;
    for (size_t i = 0; i < text.left; i++) {
        int before = i > 0 ? hex_digit(text.next[i - 1]) : -1,
            after = i + 1 < text.left ? hex_digit(text.next[i + 1]) : -1;
        if (text.next[i] != '_' || before < 0 || before >= base || after < 0 || after >= base)
            room->data[size++] = text.next[i];
    }
    return (needle__bytes){room->data, size};
}

static bool read_based(needle__bytes in, int base, __int128 *out)
{
    bool any = in.left > 0;
    for (*out = 0; in.left > 0 && *out <= INT64_MAX;) {
        int digit = hex_digit(needle__next_byte(&in));
        if (digit < 0 || digit >= base)
            return false;
        *out = *out * base + digit;
    }
    return any;
}

/* The number times ten to the power `scale`; a half goes away from zero. */
static bool read_rounded(needle__bytes in, int32_t scale, __int128 *out)
{
    bool negative = needle__take_any(&in, "+-") == '-';
    const uint8_t *digit = in.next;
    int64_t whole = 0, count = 0, exponent = 0;
    for (; needle__at_digit(&in); whole++)
        needle__next_byte(&in);
    for (count = whole, needle__take_any(&in, "."); needle__at_digit(&in); count++)
        needle__next_byte(&in);
    if (needle__take_any(&in, "eE")) {
        bool down = needle__take_any(&in, "+-") == '-';
        if (!needle__take_digits(&in, 9, &exponent))
            return false;
        exponent = down ? -exponent : exponent;
    }
    if (count == 0 || in.left > 0)
        return false;
    __int128 size = 0;
    for (int64_t i = 0, kept = whole + exponent + scale; i <= kept && (i < count || size > 0); i++) {
        int next = i < count ? digit[i + (i >= whole)] - '0' : 0;
        if (i < kept && size >= needle__ten_to(NEEDLE__EXPR_DIGITS - 1))
            return false;
        size = i < kept ? size * 10 + next : size + (next >= 5);
    }
    *out = negative ? -size : size;
    return true;
}

static bool read_exact(const needle__field *to, needle__value *value, needle__buf *room)
{
    needle__bytes text = needle__trimmed(value->bytes), rest = text;
    int marker =
        to->type == NEEDLE__INT && needle__take_any(&rest, "0") ? needle__take_any(&rest, "xXbB") : 0;
    int base = (marker | 0x20) == 'x' ? 16 : 2;
    bool read = marker ? read_based(without_underscores(rest, base, room), base, &value->exact)
                       : read_rounded(without_underscores(text, 10, room), to->scale, &value->exact);
    return read && needle__exact_fits(value->exact, to);
}

static bool read_real(const needle__field *to, needle__value *value, needle__buf *room)
{
    needle__bytes text = without_underscores(needle__trimmed(value->bytes), 10, room);
    uint8_t stored[sizeof(double)];
    needle__column column = needle__scalar_column(to, stored);
    /* What is out of range is stored all the same, as zero or infinity. Only what is no number leaves this.
     */
    needle__float_store(1, to->width, stored);
    bool refused = needle__read_float((needle_text){(const char *)text.next, text.left}, to->width, stored);
    value->real = needle__column_float(&column, 0);
    if (isnan(value->real) && *text.next == '-')
        value->real = -value->real;
    return !refused || value->real != 1;
}

static bool read_uuid(needle__value *value, needle__scratch *scratch)
{
    needle__bytes in = value->bytes;
    uint8_t *uuid = needle__scratch_take(scratch, 16);
    size_t count = 0;
    if (needle__take_any(&in, "{") && (in.left == 0 || in.next[--in.left] != '}'))
        return false;
    while (uuid && in.left > 0) {
        if (needle__take_any(&in, "-"))
            continue;
        int digit = hex_digit(needle__next_byte(&in));
        if (digit < 0 || count == 32)
            return false;
        uuid[count / 2] = (uint8_t)(uuid[count / 2] << 4 | digit);
        count++;
    }
    value->bytes = (needle__bytes){uuid, 16};
    return count == 32;
}

/* ASCII, with \xHH for any byte. */
static bool read_binary(needle__value *value, needle__scratch *scratch)
{
    needle__bytes in = value->bytes;
    uint8_t *start = needle__scratch_take(scratch, in.left), *out = start;
    while (start && in.left > 0) {
        const uint8_t *escape;
        uint8_t byte = needle__next_byte(&in);
        if (byte >= 0x80)
            return false;
        if (byte == '\\') {
            if (!needle__bytes_take(&in, 3, &escape) || escape[0] != 'x' || hex_digit(escape[1]) < 0 ||
                hex_digit(escape[2]) < 0)
                return false;
            byte = (uint8_t)(hex_digit(escape[1]) * 16 + hex_digit(escape[2]));
        }
        *out++ = byte;
    }
    value->bytes = (needle__bytes){start, (size_t)(out - start)};
    return start != NULL;
}

bool needle__value_read(const needle__field *to, needle__value *value, needle__scratch *scratch)
{
    switch (to->type) {
    case NEEDLE__BOOL:
        return read_bool(value);
    case NEEDLE__INT:
    case NEEDLE__DECIMAL:
        return read_exact(to, value, &scratch->spelling);
    case NEEDLE__FLOAT:
        return read_real(to, value, &scratch->spelling);
    case NEEDLE__UUID:
        return read_uuid(value, scratch);
    case NEEDLE__BINARY:
        return read_binary(value, scratch);
    default:
        return needle__time_read(to, value, scratch->lenient);
    }
}
