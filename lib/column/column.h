/* Growable columns in Arrow's layout. A batch of rows is a column whose field is a struct.
 *
 * - `validity` is empty while null_count is 0; after that it holds a bit for each row, set for a value.
 *   A column of type null keeps no buffer, and its null_count equals its length.
 * - `offsets` of bytes, lists and maps hold length + 1 int32 values from 0, or nothing while length is 0.
 * - `data` holds `width` bytes for each row (zeros for a null), bits for bool, or the bytes themselves.
 * - Every child of a struct has the struct's length, and is null wherever the struct is.
 * - In a bitmap, the unused bits of the last byte are 0.
 *
 * After a failed append a column is fit only to be cleared, released, or truncated to a length it had before.
 */
#ifndef NEEDLE_COLUMN_COLUMN_H
#define NEEDLE_COLUMN_COLUMN_H

#include "column/field.h"

typedef struct needle__column {
    const needle__field *field; /* borrowed */
    size_t length;
    size_t null_count;
    needle__buf validity;
    needle__buf offsets;
    needle__buf data;
    struct needle__column *children; /* field->child_count of them */
} needle__column;

needle_status needle__column_init(needle__column *column, const needle__field *field, needle_error *err);
void needle__column_clear(needle__column *column);   /* drops the rows, and keeps the memory */
void needle__column_release(needle__column *column); /* accepts {0}, and leaves {0} */
void needle__column_truncate(needle__column *column, size_t length);
size_t needle__column_bytes(const needle__column *column); /* bytes in use, children included */

static inline bool needle__bit(const uint8_t *bits, size_t i)
{
    return bits[i >> 3] >> (i & 7) & 1;
}

static inline bool needle__column_is_null(const needle__column *column, size_t row)
{
    return column->null_count > 0 &&
           (column->field->type == NEEDLE__NULL || !needle__bit(column->validity.data, row));
}

static inline const int32_t *needle__column_offsets(const needle__column *column)
{
    return (const int32_t *)(const void *)column->offsets.data;
}

static inline bool needle__column_has_offsets(const needle__column *column)
{
    needle__type type = column->field->type;
    return needle__field_is_bytes(column->field) || type == NEEDLE__LIST || type == NEEDLE__MAP;
}

/* The bytes of a value of fixed width or variable length. */
static inline needle__bytes needle__column_value(const needle__column *column, size_t row)
{
    if (!needle__field_is_bytes(column->field))
        return (needle__bytes){column->data.data + row * column->field->width, column->field->width};
    const int32_t *offsets = needle__column_offsets(column);
    size_t size = (size_t)(offsets[row + 1] - offsets[row]);
    return (needle__bytes){size ? column->data.data + offsets[row] : (const uint8_t *)"", size};
}

/* Returns a value of an integer, date, time or timestamp column. A uint64 keeps its bits. */
int64_t needle__column_int(const needle__column *column, size_t row);
double needle__column_float(const needle__column *column, size_t row);

const needle__column *needle__column_at(const needle__column *batch, const needle__path *path);

/* These append `count` bits to a bitmap that holds `length` bits: equal bits, the bits of `bits` from
 * `first` on, or one bit for each of `bytes`. They return false when out of memory. */
bool needle__bits_fill(needle__buf *bitmap, size_t length, bool value, size_t count);
bool needle__bits_append(needle__buf *bitmap, size_t length, const uint8_t *bits, size_t first, size_t count);
/* A byte of 0 gives an unset bit. */
bool needle__bits_pack(needle__buf *bitmap, size_t length, const uint8_t *bytes, size_t count);
/* Counts the bits that are set. */
size_t needle__bits_count(const uint8_t *bits, size_t first, size_t count);
void needle__bits_truncate(needle__buf *bitmap, size_t length);

/* Commits `count` more rows, for a producer that has filled `offsets`, `data` and the children itself.
 * `valid` holds a byte for each row, which is 0 for a null. If `valid` is NULL, no row is null. */
needle_status needle__column_commit(needle__column *column, const uint8_t *valid, size_t count,
                                    needle_error *err);

/* Commits rows in the same way, but `valid` is a bitmap, whose bits from `first` on apply. If `valid` is
 * NULL, no row is null. */
needle_status needle__column_commit_bits(needle__column *column, const uint8_t *valid, size_t first,
                                         size_t count, needle_error *err);

/* Adds the offsets of `count` rows for the caller to fill, before it commits the rows. (*out)[0] is where
 * the earlier rows end. Fails if `items` more bytes or list items would take the offsets past int32. */
needle_status needle__column_grow_offsets(needle__column *column, size_t count, size_t items, int32_t **out,
                                          needle_error *err);

/* Adds the offsets of all lists or maps of `from`. The caller appends their items, and commits them. */
needle_status needle__column_append_offsets(needle__column *column, const needle__column *from,
                                            needle_error *err);

/* Each append fails with NEEDLE_ELIMIT where int32 offsets would overflow. */
needle_status needle__column_append_nulls(needle__column *column, size_t count, needle_error *err);

/* Appends `count` copies of one scalar. `value` holds the field's `width` bytes, one byte for a bool, or
 * the bytes of a value of variable length. */
needle_status needle__column_append_value(needle__column *column, needle__bytes value, size_t count,
                                          needle_error *err);

/* These append rows of a column of the same type: consecutive rows, or the rows that a list names. */
needle_status needle__column_append_slice(needle__column *column, const needle__column *from, size_t first,
                                          size_t count, needle_error *err);
needle_status needle__column_append_rows(needle__column *column, const needle__column *from,
                                         const uint32_t *rows, size_t count, needle_error *err);

#endif
