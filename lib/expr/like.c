/* Matches text against LIKE patterns, and looks for text inside text. */
#include "expr/term.h"

static size_t past_character(needle__bytes text, size_t at)
{
    do
        at++;
    while (at < text.left && (text.next[at] & 0xc0) == 0x80);
    return at;
}

/* After a mismatch, only the last % need take more of the text, so there is no recursion. */
static bool matches(needle__bytes text, needle__bytes pattern, int escape)
{
    size_t t = 0, p = 0, retry_t = 0, retry_p = SIZE_MAX;
    while (t < text.left) {
        int symbol = p < pattern.left ? pattern.next[p] : -1;
        bool escaped = symbol == escape && p + 1 < pattern.left;
        if (!escaped && symbol == '%') {
            retry_p = ++p;
            retry_t = t;
        } else if (!escaped && symbol == '_') {
            t = past_character(text, t);
            p++;
        } else if (symbol >= 0 && pattern.next[p + escaped] == text.next[t]) {
            t++;
            p += 1 + escaped;
        } else if (retry_p != SIZE_MAX) {
            t = retry_t = past_character(text, retry_t);
            p = retry_p;
        } else {
            return false;
        }
    }
    while (p < pattern.left && pattern.next[p] == '%' && escape != '%')
        p++;
    return p == pattern.left;
}

bool needle__op_like(const needle__term *node, needle__value *args, needle__scratch *scratch)
{
    (void)scratch;
    args->exact = matches(args[0].bytes, args[1].bytes, node->variant);
    return true;
}

bool needle__op_starts_with(const needle__term *node, needle__value *args, needle__scratch *scratch)
{
    needle__bytes text = args[0].bytes, part = args[1].bytes;
    (void)node, (void)scratch;
    args->exact = part.left <= text.left && memcmp(text.next, part.next, part.left) == 0;
    return true;
}

bool needle__op_ends_with(const needle__term *node, needle__value *args, needle__scratch *scratch)
{
    needle__bytes text = args[0].bytes, part = args[1].bytes;
    (void)node, (void)scratch;
    args->exact =
        part.left <= text.left && memcmp(text.next + (text.left - part.left), part.next, part.left) == 0;
    return true;
}

bool needle__op_contains(const needle__term *node, needle__value *args, needle__scratch *scratch)
{
    needle__bytes text = args[0].bytes, part = args[1].bytes;
    (void)node, (void)scratch;
    args->exact = memmem(text.next, text.left, part.next, part.left) != NULL;
    return true;
}
