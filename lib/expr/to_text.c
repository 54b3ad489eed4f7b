/* Evaluates casts to text, in DuckDB's spelling where that differs from the spelling of column/text.h. */
#include <math.h>

#include "column/scalar.h"
#include "expr/term.h"

typedef struct {
    int digits; /* significant ones */
    char last;  /* of them */
    double meaning;
} shortest;

static shortest shortest_text(double value, size_t width)
{
    char text[NEEDLE__SCALAR_TEXT];
    uint8_t stored[sizeof value];
    shortest out = {0};
    needle__float_store(value, width, stored);
    char *end = needle__put_float(text, stored, width);
    needle__read_float((needle_text){text, (size_t)(end - text)}, sizeof out.meaning,
                       (uint8_t *)&out.meaning);
    int seen = 0;
    for (const char *c = text; c < end && *c != 'e'; c++) {
        seen += *c > '0' || (*c == '0' && seen > 0);
        out = *c > '0' ? (shortest){seen, *c, out.meaning} : out;
    }
    return out;
}

/* DuckDB spells a float32 as a double where the shortest text is a close call: the value lies halfway between
 * two such texts, or one lies halfway between the value and its neighbour. */
static bool is_close_call(float value)
{
    shortest own = shortest_text(value, sizeof value), exact = shortest_text(value, sizeof(double));
    if (exact.digits == own.digits + 1 && exact.last == '5')
        return true;
    for (int side = -1; side <= 1; side += 2) {
        double edge = ((double)value + nextafterf(value, (float)side * INFINITY)) / 2;
        if (isfinite(edge) && (edge == own.meaning || shortest_text(edge, sizeof edge).digits < own.digits))
            return true;
    }
    return false;
}

static char *put_real(char *out, double value, size_t width)
{
    if (!isfinite(value))
        return stpcpy(stpcpy(out, signbit(value) ? "-" : ""), isnan(value) ? "nan" : "inf");
    uint8_t stored[sizeof value];
    width = width == 4 && is_close_call((float)value) ? sizeof value : width;
    needle__float_store(value, width, stored);
    char *end = needle__put_float(out, stored, width);
    if (end - out > 3 && end[-3] == 'e') { /* an exponent has at least two digits */
        end[0] = end[-1];
        end[-1] = '0';
        end++;
    }
    return end;
}

static char *put_exact(char *out, __int128 value, const needle__field *type)
{
    char *end = needle__put_decimal(out, needle__wide_from(value), type->scale), *zero = out + (value < 0);
    if (type->type == NEEDLE__DECIMAL && type->scale == type->precision)
        memmove(zero, zero + 1, (size_t)(--end - zero));
    return end;
}

static void spell_binary(needle__bytes bytes, needle__buf *out)
{
    for (size_t i = 0; i < bytes.left; i++) {
        uint8_t byte = bytes.next[i];
        if (byte >= ' ' && byte <= '~' && !strchr("\\'\"", byte))
            needle__buf_byte(out, byte);
        else
            needle__buf_printf(out, "\\x%02X", byte);
    }
}

void needle__value_spell(const needle__field *from, const needle__value *value, needle__buf *out)
{
    char text[NEEDLE__SCALAR_TEXT], *end = text;
    if (from->type == NEEDLE__BOOL) {
        end = stpcpy(text, value->exact ? "true" : "false");
    } else if (from->type == NEEDLE__FLOAT) {
        end = put_real(text, value->real, from->width);
    } else if (from->type == NEEDLE__UUID) {
        needle__column uuid = needle__scalar_column(from, value->bytes.next);
        end = needle__put_scalar(text, &uuid, 0);
    } else if (from->type == NEEDLE__BINARY) {
        spell_binary(value->bytes, out);
    } else if (from->type == NEEDLE__DATE || from->type == NEEDLE__TIMESTAMP) {
        needle__time_spell(from, value->exact, out);
    } else {
        end = put_exact(text, value->exact, from);
    }
    needle__buf_append(out, text, (size_t)(end - text));
}
