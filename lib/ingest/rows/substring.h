/* Helpers for a needle_text that points into the input, and so has no terminating zero byte. */
#ifndef NEEDLE_INGEST_ROWS_SUBSTRING_H
#define NEEDLE_INGEST_ROWS_SUBSTRING_H

#include "base/buf.h"

/* The text without its first `at` bytes. */
static inline needle_text needle__substring_from(needle_text text, size_t at)
{
    return (needle_text){text.data + at, text.size - at};
}

/* The text without the spaces and tabs at its ends. */
static inline needle_text needle__substring_trim(needle_text text)
{
    while (text.size > 0 && (text.data[0] == ' ' || text.data[0] == '\t'))
        text = needle__substring_from(text, 1);
    while (text.size > 0 && (text.data[text.size - 1] == ' ' || text.data[text.size - 1] == '\t'))
        text.size--;
    return text;
}

static inline int needle__substring_lower(char c)
{
    return c >= 'A' && c <= 'Z' ? c | 0x20 : c;
}

/* Whether `text` equals `word`, apart from the case of ASCII letters. */
static inline bool needle__substring_is(const char *word, needle_text text)
{
    size_t i = 0;
    while (i < text.size && word[i] &&
           needle__substring_lower(word[i]) == needle__substring_lower(text.data[i]))
        i++;
    return i == text.size && !word[i];
}

/* Whether `text` equals any of `words` in that way. A NULL ends the list. */
static inline bool needle__substring_is_any(needle_text text, const char *const *words)
{
    while (*words && !needle__substring_is(*words, text))
        words++;
    return *words != NULL;
}

#endif
