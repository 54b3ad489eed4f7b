/* Small helpers that consume text from its front, the same way in every locale. */
#ifndef NEEDLE_EXPR_TEXT_CURSOR_H
#define NEEDLE_EXPR_TEXT_CURSOR_H

#include "base/bytes.h"

static inline bool needle__at_digit(const needle__bytes *in)
{
    return in->left > 0 && *in->next >= '0' && *in->next <= '9';
}

static inline uint8_t needle__next_byte(needle__bytes *in)
{
    in->left--;
    return *in->next++;
}

/* Consumes the next byte and returns it, if it is one of `choices`. Otherwise returns 0. */
static inline uint8_t needle__take_any(needle__bytes *in, const char *choices)
{
    return in->left > 0 && *in->next && strchr(choices, *in->next) ? needle__next_byte(in) : 0;
}

/* Consumes from one to `most` digits as a number. `most` is at most 18. Returns false if no digit comes
 * next. */
static inline bool needle__take_digits(needle__bytes *in, int most, int64_t *out)
{
    bool any = needle__at_digit(in);
    for (*out = 0; most-- > 0 && needle__at_digit(in);)
        *out = *out * 10 + (needle__next_byte(in) - '0');
    return any;
}

static inline bool needle__is_blank(uint8_t c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

static inline needle__bytes needle__trimmed(needle__bytes text)
{
    while (text.left > 0 && needle__is_blank(*text.next))
        needle__next_byte(&text);
    while (text.left > 0 && needle__is_blank(text.next[text.left - 1]))
        text.left--;
    return text;
}

#endif
