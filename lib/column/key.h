/* The canonical key: the byte form of a key that hashing, sorting and key ranges all use, and that indexes
 * store. It follows the logical value, whatever the value's width, unit or scale, and memcmp orders keys
 * as their values are ordered. A key has one part for each key column. key_form.h describes the bytes. */
#ifndef NEEDLE_COLUMN_KEY_H
#define NEEDLE_COLUMN_KEY_H

#include "column/column.h"

enum { NEEDLE__MAX_KEY_PARTS = 16 };

/* Whether equal values of two scalar types have equal keys. */
bool needle__key_compatible(const needle__field *a, const needle__field *b);

/* Keeps typed keys valid when a key column's type widens. `was` is the column's earlier type, and `now` is
 * the type that its files have today. This changes `now` so that each text that named a key under `was`
 * still names that key. Files may then hold values that `now` cannot hold. If the keys of the two types
 * are not compatible, nothing changes. */
void needle__key_keep_spelling(const needle__field *was, needle__field *now);

/* Whether a time, timestamp or duration column has moved to a finer unit since it became a key. A key that
 * a user types as an integer then still counts the first unit, which `precision` remembers. */
static inline bool needle__key_has_first_unit(const needle__field *field)
{
    return field->type >= NEEDLE__TIME && field->type < NEEDLE__UTF8 && field->precision != 0;
}

/* Appends the key in `row` of `parts`, which are scalar columns of one length. The key of a single text or
 * binary part is that part's own bytes. If a part is null, this returns false and appends nothing. */
bool needle__key_encode(const needle__column *const *parts, size_t part_count, size_t row, needle__buf *out);

/* Returns the first row after `row` whose parts differ from those of `row`, or else the columns' length.
 * It compares stored bytes, so the two rows may still have the same key, as 0.0 and -0.0 do. */
size_t needle__key_next_change(const needle__column *const *parts, size_t part_count, size_t row);

/* Appends the key that a user typed. Only if the key has several parts is the text split: at U+001F, or
 * else at "||". */
needle_status needle__key_parse(const needle__field *const *parts, size_t part_count, needle_text text,
                                needle__buf *out, needle_error *err);

/* Parses the leading parts of a compound key, whose number it sets in *given. It appends what all keys with
 * those parts start with. */
needle_status needle__key_parse_leading(const needle__field *const *parts, size_t part_count,
                                        needle_text text, needle__buf *out, size_t *given, needle_error *err);

/* Splits what a user typed, as needle__key_parse() does. `out` gets `part_count` items, which borrow from
 * `text`. */
needle_status needle__key_split(needle_text text, size_t part_count, needle_text *out, needle_error *err);

/* Appends text that parses to `key`. */
needle_status needle__key_format(const needle__field *const *parts, size_t part_count, needle__bytes key,
                                 needle__buf *out, needle_error *err);

#endif
