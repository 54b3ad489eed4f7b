/* Integers of up to 256 bits, held as a sign and a magnitude. They hold the digits of any integer, decimal
 * or count of time, without its decimal point. */
#ifndef NEEDLE_COLUMN_WIDE_H
#define NEEDLE_COLUMN_WIDE_H

#include "column/column.h"

enum { NEEDLE__WIDE_LIMBS = 4, NEEDLE__WIDE_BYTES = 32 };

typedef struct {
    uint64_t limbs[NEEDLE__WIDE_LIMBS]; /* the lowest first */
    bool negative;
} needle__wide;

extern const uint64_t needle__powers_of_ten[20];

needle__wide needle__wide_from(__int128 value);

/* Loads a value of an integer, decimal, date, time or timestamp column. */
needle__wide needle__wide_load(const needle__column *column, size_t row);

/* Writes a value as the `width` bytes of a field of one of those types. Returns false if the type cannot
 * hold the value. */
bool needle__wide_store(const needle__wide *value, const needle__field *field, uint8_t *out);

/* Returns the digits after the point when a value of `field` is read as a number. A date has none. */
static inline int32_t needle__wide_scale(const needle__field *field)
{
    return field->type >= NEEDLE__DECIMAL && field->type != NEEDLE__DATE ? field->scale : 0;
}

static inline bool needle__wide_is_small(const needle__wide *value)
{
    return (value->limbs[1] | value->limbs[2] | value->limbs[3]) == 0;
}

static inline bool needle__wide_is_zero(const needle__wide *value)
{
    return value->limbs[0] == 0 && needle__wide_is_small(value);
}

/* These work on the magnitude. Multiplying returns false on overflow, and dividing returns the remainder. */
bool needle__wide_multiply(needle__wide *value, uint64_t factor, uint64_t addend);
uint64_t needle__wide_divide(needle__wide *value, uint64_t divisor);
void needle__wide_decrement(needle__wide *value);

/* Multiplies by ten to the power `digits`, which may be negative. Returns false unless the result is
 * exact. */
bool needle__wide_rescale(needle__wide *value, int64_t digits);

#endif
