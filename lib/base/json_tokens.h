/* A cursor over untrusted JSON (RFC 8259) that builds nothing. A function that returns false has left `next`
 * at the fault and set `why`. */
#ifndef NEEDLE_BASE_JSON_TOKENS_H
#define NEEDLE_BASE_JSON_TOKENS_H

#include "base/buf.h"

typedef struct {
    const char *next;
    const char *end;
    const char *why;
    bool lenient;          /* about what strings hold, to get past a bad one */
    needle__buf unescaped; /* the owner releases it; `failed` shows that memory ran out */
} needle__json_cursor;

static inline bool needle__json_fault(needle__json_cursor *in, const char *why)
{
    in->why = in->next < in->end ? why : "the text ends too soon";
    return false;
}

static inline bool needle__json_is_space(char c)
{
    return (uint8_t)c <= ' ' && (c == ' ' || c == '\n' || c == '\r' || c == '\t');
}

/* Skips white space, and gives the next character; 0 at the end. */
static inline char needle__json_peek(needle__json_cursor *in)
{
    for (; in->next < in->end; in->next++) {
        if (!needle__json_is_space(*in->next))
            return *in->next;
    }
    return 0;
}

static inline bool needle__json_take(needle__json_cursor *in, char wanted)
{
    bool found = needle__json_peek(in) == wanted;
    in->next += found;
    return found;
}

/* Consumes a literal such as null, if it comes next. It sets no fault. */
static inline bool needle__json_word(needle__json_cursor *in, const char *word)
{
    size_t size = strlen(word);
    bool found = (size_t)(in->end - in->next) >= size && memcmp(in->next, word, size) == 0;
    in->next += found ? size : 0;
    return found;
}

/* Reads a string; the cursor must be at its opening quote. *out borrows from the input, or until the next
 * string from `unescaped`. */
bool needle__json_string(needle__json_cursor *in, needle_text *out);

/* Reads a member's name and its colon. */
bool needle__json_name(needle__json_cursor *in, needle_text *out);

bool needle__json_number(needle__json_cursor *in, needle_text *out);

/* Checks and passes any value. */
bool needle__json_skip(needle__json_cursor *in);

/* After an item: consumes a comma and sets *more, or consumes `bracket`. */
static inline bool needle__json_after_item(needle__json_cursor *in, char bracket, bool *more)
{
    *more = needle__json_take(in, ',');
    return *more || needle__json_take(in, bracket) ||
           needle__json_fault(in, bracket == '}' ? "expected ',' or '}'" : "expected ',' or ']'");
}

#endif
