/* Appends one value at a time to a column, for the inner loops of the JSON and CSV parsers. */
#ifndef NEEDLE_LAKE_WRITE_APPEND_H
#define NEEDLE_LAKE_WRITE_APPEND_H

#include "lake/write/input_rules.h"

/* Counts one more row, which is not null. The caller has already put its value in the column. */
static inline needle_status needle__append_done(needle__column *column, needle_error *err)
{
    if (column->null_count > 0) {
        if (column->length % 8 == 0 && !needle__buf_byte(&column->validity, 0))
            return needle__no_memory(err);
        column->validity.data[column->length / 8] |= (uint8_t)(1u << column->length % 8);
    }
    column->length++;
    return NEEDLE_OK;
}

/* Appends an integer. The column must be 4 or 8 bytes wide, and able to hold the value. */
static inline needle_status needle__append_int(needle__column *column, int64_t value, needle_error *err)
{
    if (!needle__buf_reserve(&column->data, sizeof value))
        return needle__no_memory(err);
    memcpy(column->data.data + column->data.size, &value, sizeof value);
    column->data.size += column->field->width;
    return needle__append_done(column, err);
}

/* Appends one value, in the form that needle__column_append_value() takes. */
__attribute__((always_inline)) static inline needle_status
needle__append_value(needle__column *column, needle__bytes value, needle_error *err)
{
    size_t end = column->data.size + value.left;
    if (column->length == 0 || end > INT32_MAX || column->field->type == NEEDLE__BOOL)
        return needle__column_append_value(column, value, 1, err);
    if (!needle__buf_append(&column->data, value.next, value.left) ||
        (needle__field_is_bytes(column->field) &&
         !needle__buf_append(&column->offsets, &(int32_t){(int32_t)end}, sizeof(int32_t))))
        return needle__no_memory(err);
    return needle__append_done(column, err);
}

/* Reads eight digits in one word, by joining its neighbouring bytes, then its pairs, then its halves. */
static inline bool needle__append_read_eight_digits(const char *text, uint32_t *out)
{
    const uint64_t each_byte = 0x0101010101010101;
    uint64_t word;
    memcpy(&word, text, sizeof word);
    word ^= each_byte * '0';
    if ((word | (word + each_byte * 6)) & each_byte * 0xf0)
        return false;
    word = (word * 10 + (word >> 8)) & 0x00ff00ff00ff00ff;
    word = (word * 100 + (word >> 16)) & 0x0000ffff0000ffff;
    *out = (uint32_t)(word * 10000 + (word >> 32));
    return true;
}

/* Reads text as a plain integer that the column takes as it stands, which is the usual case. */
static inline bool needle__append_read_int(const needle__field *field, needle_text text, int64_t *out)
{
    bool negative = text.size > 0 && text.data[0] == '-';
    size_t digits = text.size - negative;
    if ((field->type != NEEDLE__INT && field->type != NEEDLE__TIMESTAMP) || field->width < 4 || digits == 0 ||
        digits > 19)
        return false;
    uint64_t value = 0;
    size_t i = negative;
    for (uint32_t eight; text.size - i >= 8; i += 8) {
        if (!needle__append_read_eight_digits(text.data + i, &eight))
            return false;
        value = value * 100000000 + eight;
    }
    for (; i < text.size; i++) {
        if (text.data[i] < '0' || text.data[i] > '9')
            return false;
        value = value * 10 + (uint64_t)(text.data[i] - '0');
    }
    *out = (int64_t)(negative ? 0 - value : value);
    return value <= (field->width == 8 ? INT64_MAX : INT32_MAX);
}

#define NEEDLE__DASHLESS_AMBIGUITY \
    "it could be a date without dashes, or a count since 1970; write it as 2024-01-31"

/* Whether text looks like "20240131", which a date or timestamp column would take for a count of its unit. */
static inline bool needle__append_may_be_dashless_date(const needle__field *field, needle_text text)
{
    if ((field->type != NEEDLE__TIMESTAMP && field->type != NEEDLE__DATE) ||
        (text.size != sizeof "YYYYMMDD" - 1 && text.size != sizeof "YYYYMMDDhhmmss" - 1))
        return false;
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] < '0' || text.data[i] > '9')
            return false;
    }
    return memcmp(text.data, "19", 2) == 0 || memcmp(text.data, "20", 2) == 0;
}

static inline needle_status needle__append_refuse_dashless_date(needle_text text, needle_error *err)
{
    return needle__fail(err, NEEDLE_EINVAL, "\"%.*s\" is ambiguous: " NEEDLE__DASHLESS_AMBIGUITY,
                        (int)text.size, text.data);
}

/* Appends the scalar that `text` spells. NEEDLE_EINVAL leaves the column as it was, and its message does not
 * name the column. */
needle_status needle__append_parsed(needle__column *column, needle_text text,
                                    const needle__input_rules *rules, needle__scalar_room *room,
                                    needle_error *err);

/* Does the same as needle__append_parsed(), with a fast path for plain integers. */
static inline needle_status needle__append_text(needle__column *column, needle_text text,
                                                const needle__input_rules *rules, needle__scalar_room *room,
                                                needle_error *err)
{
    int64_t number;
    if (needle__append_read_int(column->field, text, &number)) {
        needle__epoch_unit unit = needle__input_rules_time_unit(rules, column->field);
        if (!unit || needle__input_rules_take_as_is(rules, unit, number))
            return needle__append_int(column, number, err);
    }
    return needle__append_parsed(column, text, rules, room, err);
}

#endif
