/* Evaluates the functions of text. They count code points, and a change of case maps each code point to
 * one code point. functions.c lists their names and types. */
#include <utf8proc.h>

#include "base/memory.h"
#include "base/utf8.h"
#include "expr/term.h"

static bool change_case(needle__value *value, bool upper, needle__scratch *scratch)
{
    needle__bytes in = value->bytes;
    uint8_t first = upper ? 'a' : 'A', high = 0;
    for (size_t i = 0; i < in.left; i++)
        high |= in.next[i];
    /* No character grows by more than from two bytes to three. */
    uint8_t *start = needle__scratch_take(scratch, high < 0x80 ? in.left : in.left + in.left / 2),
            *out = start;
    if (!start)
        return false;
    for (size_t i = 0; i < in.left;) {
        uint32_t code;
        uint8_t byte = in.next[i];
        size_t width = byte < 0x80 ? 0 : needle__utf8_next(in.next + i, in.left - i, &code);
        if (width == 0)
            *out++ = (uint8_t)(byte - first) < 26 ? byte ^ 0x20 : byte;
        else
            out +=
                needle__utf8_put((uint32_t)(upper ? utf8proc_toupper : utf8proc_tolower)((int32_t)code), out);
        i += NEEDLE__MAX(width, 1);
    }
    value->bytes = (needle__bytes){start, (size_t)(out - start)};
    return true;
}

bool needle__op_lower(const needle__term *node, needle__value *args, needle__scratch *scratch)
{
    (void)node;
    return change_case(args, false, scratch);
}

bool needle__op_upper(const needle__term *node, needle__value *args, needle__scratch *scratch)
{
    (void)node;
    return change_case(args, true, scratch);
}

static bool begins_character(uint8_t byte)
{
    return (byte & 0xc0) != 0x80;
}

static int64_t count_characters(needle__bytes text)
{
    int64_t count = 0;
    for (size_t i = 0; i < text.left; i++)
        count += begins_character(text.next[i]);
    return count;
}

/* The bytes of the first `count` characters, or of as many as there are. */
static size_t span(needle__bytes text, int64_t count)
{
    size_t size = 0;
    while (size < text.left && (count -= begins_character(text.next[size])) >= 0)
        size++;
    return size;
}

bool needle__op_length(const needle__term *node, needle__value *args, needle__scratch *scratch)
{
    (void)node, (void)scratch;
    args->exact = count_characters(args->bytes);
    return true;
}

/* The part of a window that lies within the text. Position 0 is just before the first character, a negative
 * one counts from the end, and a negative length reaches backwards. */
bool needle__op_substr(const needle__term *node, needle__value *args, needle__scratch *scratch)
{
    const int64_t bound = INT64_C(1) << 32;
    int64_t position = (int64_t)args[1].exact,
            length = node->arg_count > 2 ? (int64_t)args[2].exact : bound - 1;
    needle__bytes text = args[0].bytes;
    (void)scratch;
    if (position < -bound || position >= bound || length < -bound || length >= bound)
        return false;
    int64_t start = position < 0 ? count_characters(text) + position : position - 1;
    int64_t first = NEEDLE__MAX(NEEDLE__MIN(start, start + length), 0),
            end = NEEDLE__MAX(start, start + length);
    size_t skipped = span(text, first);
    text = (needle__bytes){text.next + skipped, text.left - skipped};
    args->bytes = (needle__bytes){text.next, span(text, end - first)};
    return true;
}

bool needle__op_join(const needle__term *node, needle__value *args, needle__scratch *scratch)
{
    needle__bytes a = args[0].bytes, b = args[1].bytes;
    uint8_t *joined = needle__scratch_take(scratch, a.left + b.left);
    (void)node;
    if (joined)
        memcpy(mempcpy(joined, a.next, a.left), b.next, b.left);
    args->bytes = (needle__bytes){joined, a.left + b.left};
    return joined != NULL;
}

bool needle__op_same(const needle__term *node, needle__value *args, needle__scratch *scratch)
{
    (void)node, (void)args, (void)scratch;
    return true;
}
