/* Strict UTF-8: no overlong forms, surrogates or code points past U+10FFFF. */
#ifndef NEEDLE_BASE_UTF8_H
#define NEEDLE_BASE_UTF8_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Returns the size in bytes of the character at `text`, or 0 if none starts there. `size` is at least 1. */
size_t needle__utf8_next(const uint8_t *text, size_t size, uint32_t *code);
bool needle__utf8_valid(const void *text, size_t size);

/* Writes a code point, and returns its size in bytes. */
size_t needle__utf8_put(uint32_t code, uint8_t out[4]);

#endif
