/* The canonical byte form of keys, which hashing, sorting and ranges all use. It follows the logical value,
 * not its width, unit or scale, and memcmp orders it as the values are ordered. It is stored in indexes. */
#ifndef NEEDLE_COLUMN_KEY_H
#define NEEDLE_COLUMN_KEY_H

#include "column/column.h"

enum { NEEDLE__MAX_KEY_PARTS = 16 };

/* Whether equal values of two scalar types have equal keys. */
bool needle__key_compatible(const needle__field *a, const needle__field *b);

/* Changes `now`, the type that a key column's files have today, so that each text that named a key while the
 * column had the type `was` still names that key. Files may then hold values that `now` cannot. Types whose
 * keys are not compatible are left alone. */
void needle__key_keep_spelling(const needle__field *was, needle__field *now);

/* Whether a count of time has widened since it became a key. A key that is typed as an integer then still
 * counts the first unit, which `precision` remembers. */
static inline bool needle__key_has_first_unit(const needle__field *field)
{
    return field->type >= NEEDLE__TIME && field->type < NEEDLE__UTF8 && field->precision != 0;
}

/* Appends the key that `parts`, scalar columns of one length, hold in `row`. A lone text or binary part is
 * its own bytes. Returns false, and appends nothing, if a part is null. */
bool needle__key_encode(const needle__column *const *parts, size_t part_count, size_t row, needle__buf *out);

/* The first row after `row` whose parts differ from its own, or the columns' length. It compares stored
 * bytes, so the two rows may still have the same key, as 0.0 and -0.0 do. */
size_t needle__key_next_change(const needle__column *const *parts, size_t part_count, size_t row);

/* Appends the key that a user typed. With several parts, and only then, U+001F or else "||" separates them.
 */
needle_status needle__key_parse(const needle__field *const *parts, size_t part_count, needle_text text,
                                needle__buf *out, needle_error *err);

/* Splits what a user typed as needle__key_parse() does. `out` has `part_count` items, which borrow. */
needle_status needle__key_split(needle_text text, size_t part_count, needle_text *out, needle_error *err);

/* Appends text that parses to `key`. */
needle_status needle__key_format(const needle__field *const *parts, size_t part_count, needle__bytes key,
                                 needle__buf *out, needle_error *err);

#endif
