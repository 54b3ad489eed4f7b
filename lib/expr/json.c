/* JSON in expressions. One pass checks a whole document and finds a path in it, without building anything.
 * What is found is then written as DuckDB writes it: without blanks, and with its own escapes and numbers.
 * Like DuckDB, this accepts NaN, Infinity, and a comma after the last item. */
#include <math.h>

#include "base/json_tokens.h"
#include "base/memory.h"
#include "column/scalar.h"
#include "expr/compiler.h"
#include "expr/lex.h"

enum { DEEPEST = 200 };

typedef struct {
    needle__json_cursor in;
    needle__scratch *scratch;
    const needle__json_step *last; /* where the path ends */
    needle__bytes found;
    needle__buf *out; /* if set, what is passed is written to it */
    size_t items;     /* in the array or object that was passed last */
} walker;

static walker walk(needle__bytes text, needle__scratch *scratch)
{
    const char *start = (const char *)text.next;
    return (walker){.in = {.next = start, .end = start + text.left, .unescaped = scratch->unescaped},
                    .scratch = scratch};
}

/* Hands the walker's buffer back. True if the walk was, and took all the text. */
static bool finish(walker *w, bool walked)
{
    w->scratch->unescaped = w->in.unescaped;
    return walked && needle__json_peek(&w->in) == 0 && w->in.next == w->in.end;
}

static void put_string(needle_text text, needle__buf *out)
{
    static const char meanings[] = "\"\\\b\f\n\r\t", letters[] = "\"\\bfnrt";
    size_t pending = 0;
    needle__buf_byte(out, '"');
    for (size_t i = 0; i < text.size; i++) {
        char c = text.data[i];
        if ((uint8_t)c >= ' ' && c != '"' && c != '\\')
            continue;
        const char *meaning = memchr(meanings, c, sizeof meanings - 1);
        needle__buf_append(out, text.data + pending, i - pending);
        if (meaning)
            needle__buf_append(out, (char[]){'\\', letters[meaning - meanings]}, 2);
        else
            needle__buf_printf(out, "\\u%04X", (unsigned)c);
        pending = i + 1;
    }
    needle__buf_append(out, text.data + pending, text.size - pending);
    needle__buf_byte(out, '"');
}

/* The shortest digits, with an exponent only below 1e-6 and from 1e21 on. */
static void put_real(double value, needle__buf *out)
{
    char text[NEEDLE__SCALAR_TEXT];
    *needle__put_float(text, (const uint8_t *)&value, sizeof value) = '\0';
    char *marker = strchr(text, 'e');
    long exponent = marker ? strtol(marker + 1, NULL, 10) : 0;
    if (!marker || exponent < -6 || exponent > 20) {
        if (exponent > 0)
            memmove(marker + 1, marker + 2, strlen(marker + 1));
        needle__buf_text(out, text);
        return;
    }
    needle__buf_printf(out, "%s%.*s", value < 0 ? "-" : "", exponent < 0 ? (int)(1 - exponent) : 0,
                       "0.00000");
    for (const char *digit = text + (value < 0); digit < marker; digit++) {
        if (*digit != '.') {
            needle__buf_byte(out, (uint8_t)*digit);
            exponent--;
        }
    }
    if (fabs(value) > 1)
        needle__buf_printf(out, "%.*s.0", (int)(exponent + 1), "00000000000000000000");
}

static bool is_integer(needle_text number)
{
    size_t i = 0;
    while (i < number.size && number.data[i] != '.' && number.data[i] < 'A')
        i++;
    return i == number.size;
}

/* False for an integer, and for what no finite double holds. */
static bool read_real(needle_text number, double *out)
{
    *out = NAN;
    if (!is_integer(number))
        needle__read_float(number, sizeof *out, (uint8_t *)out);
    return isfinite(*out);
}

static bool pass_special(walker *w)
{
    static const char *const words[] = {"infinity", "inf", "nan"};
    const char *start = w->in.next + (w->in.next < w->in.end && *w->in.next == '-');
    for (size_t i = 0; i < NEEDLE__COUNT(words); i++) {
        size_t size = strlen(words[i]);
        if ((size_t)(w->in.end - start) >= size &&
            needle__same_word((needle__bytes){(const uint8_t *)start, size}, words[i])) {
            w->in.next = start + size;
            return w->scratch->loose_json = true;
        }
    }
    return false;
}

static bool pass_scalar(walker *w, char first)
{
    needle__json_cursor *in = &w->in;
    const char *start = in->next;
    needle_text text;
    double real;
    if (first == '"') {
        bool passed = needle__json_string(in, &text);
        if (passed && w->out)
            put_string(text, w->out);
        return passed;
    }
    bool number = first < 'A' && needle__json_number(in, &text);
    in->next = number ? in->next : start;
    if (!number && !needle__json_word(in, "true") && !needle__json_word(in, "false") &&
        !needle__json_word(in, "null") && !pass_special(w))
        return false;
    if (w->out && number && read_real(text, &real)) {
        put_real(real, w->out);
    } else if (w->out) {
        start += in->next - start == 2 && memcmp(start, "-0", 2) == 0;
        needle__buf_append(w->out, start, (size_t)(in->next - start));
    }
    return true;
}

static bool pass(walker *w, const needle__json_step *step, size_t depth);

static void put(walker *w, char c)
{
    if (w->out)
        needle__buf_byte(w->out, (uint8_t)c);
}

/* The item that a step names in the array ahead, or -1. */
static int64_t wanted_item(walker *w, const needle__json_step *step, size_t depth)
{
    if (!step || !step->has_index || step->index >= 0)
        return step && step->has_index ? step->index : -1;
    const char *start = w->in.next;
    bool passed = pass(w, NULL, depth);
    w->in.next = start;
    return passed ? (int64_t)w->items + step->index : -1;
}

static bool pass_items(walker *w, char opening, const needle__json_step *step, size_t depth)
{
    needle__json_cursor *in = &w->in;
    char closing = opening == '{' ? '}' : ']';
    int64_t wanted = opening == '[' ? wanted_item(w, step, depth) : -1, count = 0;
    put(w, *in->next++);
    for (bool more = true; more && !needle__json_take(in, closing); count++) {
        bool chosen = count == wanted;
        needle_text name;
        if (count > 0)
            put(w, ',');
        if (opening == '{') {
            if (!needle__json_name(in, &name))
                return false;
            chosen = step && step->name.next && step->name.left == name.size &&
                     memcmp(step->name.next, name.data, name.size) == 0;
            if (w->out)
                put_string(name, w->out);
            put(w, ':');
        }
        if (!pass(w, chosen ? step + 1 : NULL, depth + 1) || !needle__json_after_item(in, closing, &more))
            return false;
        step = chosen ? NULL : step; /* of two members with one name, the first counts */
        w->scratch->loose_json |= more && needle__json_peek(in) == closing;
    }
    put(w, closing);
    w->items = (size_t)count;
    return true;
}

/* Passes a value. `step` is what is left of the path if the value lies on it, and otherwise NULL. */
static bool pass(walker *w, const needle__json_step *step, size_t depth)
{
    char first = needle__json_peek(&w->in);
    const char *start = w->in.next;
    bool arrived = step && step == w->last;
    bool passed;
    if (first == '{' || first == '[')
        passed = depth < DEEPEST && pass_items(w, first, arrived ? NULL : step, depth);
    else
        passed = pass_scalar(w, first);
    if (arrived)
        w->found = (needle__bytes){(const uint8_t *)start, (size_t)(w->in.next - start)};
    return passed;
}

bool needle__json_check(needle__bytes text, needle__scratch *scratch)
{
    walker w = walk(text, scratch);
    return finish(&w, pass(&w, NULL, 0));
}

bool needle__json_is_strict(needle__bytes text, needle__scratch *scratch)
{
    walker w = walk(text, scratch);
    return finish(&w, needle__json_skip(&w.in));
}

static bool unquote(needle__value *value, needle__scratch *scratch)
{
    walker w = walk(value->bytes, scratch);
    needle_text text;
    needle__json_peek(&w.in);
    if (!finish(&w, needle__json_string(&w.in, &text)))
        return false;
    value->bytes = (needle__bytes){(const uint8_t *)text.data, text.size};
    if (value->bytes.next != scratch->unescaped.data)
        return true;
    needle__buf_append(&scratch->spelling, text.data, text.size);
    return needle__scratch_keep(scratch, value);
}

bool needle__op_json_extract(const needle__term *node, needle__value *args, needle__scratch *scratch)
{
    walker w = walk(args->bytes, scratch);
    w.last = node->steps + node->step_count;
    if (!finish(&w, pass(&w, node->steps, 0)))
        return false;
    if (!w.found.next)
        return needle__give_null(scratch);
    args->bytes = w.found;
    if (node->type.type == NEEDLE__UTF8 && *w.found.next == '"')
        return unquote(args, scratch);
    if (node->type.type == NEEDLE__UTF8 && needle__same_word(w.found, "null"))
        return needle__give_null(scratch);
    w = walk(w.found, scratch);
    w.out = &scratch->spelling;
    finish(&w, pass(&w, NULL, 0));
    return needle__scratch_keep(scratch, args);
}

/* An integer is a number while 64 bits hold it, signed or not. */
static bool read_integer(needle__value *number, needle__field *type, needle__scratch *scratch)
{
    needle__field wide = needle__decimal_type(NEEDLE__EXPR_DIGITS, 0);
    if (!needle__value_read(&wide, number, scratch) || number->exact < INT64_MIN ||
        number->exact > UINT64_MAX)
        return false;
    *type = number->exact > INT64_MAX ? wide : needle__int64_type;
    return true;
}

bool needle__json_scalar(needle__value *value, needle__field *type, needle__scratch *scratch)
{
    static const needle__json_step root;
    walker w = walk(value->bytes, scratch);
    w.last = &root;
    if (!finish(&w, pass(&w, &root, 0)) || strchr("{[", *w.found.next))
        return false;
    if (needle__same_word(w.found, "null"))
        return needle__give_null(scratch);
    needle_text text = {(const char *)w.found.next, w.found.left};
    needle__value number = {.bytes = w.found};
    *type = needle__utf8_type;
    value->bytes = w.found;
    if (*text.data == '"')
        return unquote(value, scratch);
    if (*text.data == 't' || *text.data == 'f') {
        *type = needle__bool_type;
        value->exact = *text.data == 't';
    } else if (is_integer(text) ? read_integer(&number, type, scratch) : read_real(text, &number.real)) {
        *type = is_integer(text) ? *type : needle__float64_type;
        *value = number;
    }
    return true;
}

void needle__json_spell(const needle__field *from, const needle__value *value, needle__scratch *scratch)
{
    needle__value real = *value;
    if (from->type == NEEDLE__BOOL || from->type == NEEDLE__INT ||
        (from->type == NEEDLE__DECIMAL && from->precision > 15)) {
        needle__value_spell(from, value, &scratch->spelling);
    } else if (needle__is_numeric(from)) {
        needle__value_cast(from, &needle__float64_type, &real, scratch);
        scratch->loose_json |= !isfinite(real.real);
        put_real(real.real, &scratch->spelling);
    } else {
        scratch->unescaped.size = 0;
        needle__value_spell(from, value, &scratch->unescaped);
        const char *text = needle__buf_string(&scratch->unescaped);
        put_string((needle_text){text, strlen(text)}, &scratch->spelling);
    }
}
