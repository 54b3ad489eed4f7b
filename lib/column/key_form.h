/* The bytes of a canonical key: its parts, one after another.
 *
 * bool     One byte, 0 or 1.
 * float    The 8 bytes of a double, highest first: all inverted if negative, else only the sign. There is one
 *          zero, and one NaN, which sorts last.
 * number   Integers, decimals, and dates, times and timestamps as seconds. First the floor: a head byte of
 *          0x80 + n, or 0x7f - n if it is negative, and the n bytes of its two's complement that are more
 * than sign, highest first. Then what the value exceeds the floor by, in base 100, each digit plus 1, with no
 * trailing zero digit. A 0 byte follows unless the part is the last. bytes    Text, binary and UUIDs. The
 * last part is its own bytes. In any other, 00 becomes 00 ff, and 00 00 follows. */
#ifndef NEEDLE_COLUMN_KEY_FORM_H
#define NEEDLE_COLUMN_KEY_FORM_H

#include "column/column.h"

enum { NEEDLE__KEY_POSITIVE = 0x80, NEEDLE__KEY_NEGATIVE = 0x7f, NEEDLE__KEY_ESCAPE = 0xff };

/* Appends one part: a value that is not null, or bytes. */
void needle__key_put_value(const needle__column *column, size_t row, bool last, needle__buf *out);
void needle__key_put_bytes(needle__bytes bytes, bool last, needle__buf *out);

static inline bool needle__key_is_bytes(const needle__field *field)
{
    return field->type >= NEEDLE__UTF8 || field->type == NEEDLE__NULL;
}

#endif
