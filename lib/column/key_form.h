/* The bytes of a canonical key. Its parts follow one another, each in the form of its type:
 *
 * - A bool is one byte, 0 or 1.
 * - A float is the 8 bytes of a double, highest first. All bits are inverted if it is negative, and
 *   otherwise only the sign bit. There is one zero, and one NaN, which sorts last.
 * - An integer or a decimal is a number, and so is a date, time or timestamp, in seconds. A number starts
 *   with its floor: a head byte of 0x80 + n, or 0x7f - n if it is negative, and then the n bytes of its
 *   two's complement that are more than sign, highest first. The fraction above the floor follows in base
 *   100, with 1 added to each digit and with no trailing zero digit. A 0 byte ends it unless the part is
 *   the last.
 * - Text, binary or a UUID is its own bytes if the part is the last. In any other part, 00 becomes 00 ff,
 *   and 00 00 ends the part. */
#ifndef NEEDLE_COLUMN_KEY_FORM_H
#define NEEDLE_COLUMN_KEY_FORM_H

#include "column/column.h"

enum { NEEDLE__KEY_POSITIVE = 0x80, NEEDLE__KEY_NEGATIVE = 0x7f, NEEDLE__KEY_ESCAPE = 0xff };

/* These append one part of a key, from a value that is not null or from bytes. `last` marks the key's last
 * part. */
void needle__key_put_value(const needle__column *column, size_t row, bool last, needle__buf *out);
void needle__key_put_bytes(needle__bytes bytes, bool last, needle__buf *out);

static inline bool needle__key_is_bytes(const needle__field *field)
{
    return field->type >= NEEDLE__UTF8 || field->type == NEEDLE__NULL;
}

#endif
