/* Writing JSON straight into a buffer. No tree is built, and integers keep every digit. Commas are placed
 * from the buffer's last byte, so the calls need no other state. Check the buffer once, at the end. */
#ifndef NEEDLE_BASE_JSON_H
#define NEEDLE_BASE_JSON_H

#include "base/buf.h"

/* Appends a quoted string. Each byte that is not UTF-8 becomes U+FFFD. */
void needle__json_quote(needle__buf *out, const void *text, size_t size);

/* Starts a member called `name`, or an array item if that is NULL; the caller appends its value. */
void needle__json_next(needle__buf *out, const char *name);

/* Each of these calls needle__json_next(), and then appends a value. */
void needle__json_open(needle__buf *out, const char *name, char bracket);
void needle__json_text(needle__buf *out, const char *name, const char *text); /* NULL gives null */
void needle__json_int(needle__buf *out, const char *name, int64_t value);
void needle__json_uint(needle__buf *out, const char *name, uint64_t value);
void needle__json_bool(needle__buf *out, const char *name, bool value);
void needle__json_thousandths(needle__buf *out, const char *name, uint64_t value); /* 1500 gives 1.500 */

static inline void needle__json_close(needle__buf *out, char bracket)
{
    needle__buf_byte(out, (uint8_t)bracket);
}

#endif
