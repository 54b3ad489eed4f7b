/* Prints and parses single values. text.h and key.h are built on these functions.
 *
 * Each "put" function writes at most NEEDLE__SCALAR_TEXT bytes and returns the end of what it wrote. Each
 * "read" function returns NULL on success, and otherwise the reason why the text is not such a value. */
#ifndef NEEDLE_COLUMN_SCALAR_H
#define NEEDLE_COLUMN_SCALAR_H

#include "column/wide.h"

enum { NEEDLE__SCALAR_TEXT = 96 };
enum { NEEDLE__DAY_SECONDS = 86400 };

/* Writes exactly `digits` digits, with leading zeros. */
char *needle__put_digits(char *out, uint64_t value, size_t digits);
char *needle__put_uint(char *out, uint64_t value);
char *needle__put_int(char *out, int64_t value);
char *needle__put_decimal(char *out, needle__wide value, int32_t scale);

/* Writes the shortest text that reads back as the same float of `width` bytes. */
char *needle__put_float(char *out, const uint8_t *value, size_t width);

char *needle__put_date(char *out, int64_t days);
char *needle__put_time(char *out, int64_t value, int32_t scale);
char *needle__put_timestamp(char *out, int64_t value, int32_t scale, bool utc);
char *needle__put_duration(char *out, __int128 value, int32_t scale);
char *needle__put_interval(char *out, const uint8_t *value);

/* Writes a value of any fixed-width type except NEEDLE__FIXED. */
char *needle__put_scalar(char *out, const needle__column *column, size_t row);

/* Gives the number times ten to the power `scale`. The text may have an exponent only if `exponent` is
 * true. */
const char *needle__read_exact(needle_text text, int32_t scale, bool exponent, needle__wide *out);
const char *needle__read_float(needle_text text, size_t width, uint8_t *out);

/* These give nanoseconds: since 1970 in UTC for an instant, and since midnight for a time. */
const char *needle__read_instant(needle_text text, __int128 *ns, bool *bare_date);
const char *needle__read_time(needle_text text, __int128 *ns);

/* These read ISO 8601. A duration may also be an integer in the field's unit, and its days have 24 hours. */
const char *needle__read_duration(needle_text text, const needle__field *field, uint8_t *out);
const char *needle__read_interval(needle_text text, uint8_t *out);

/* Rounds to the nearest float of `width` bytes. */
void needle__float_store(double value, size_t width, uint8_t *out);

void needle__base64_encode(needle__bytes bytes, needle__buf *out);

/* Room for one parsed value; {0} is empty. The caller releases `spill`. */
typedef struct {
    uint8_t fixed[NEEDLE__WIDE_BYTES];
    needle__buf spill;
} needle__scalar_room;

/* Parses text as a value of `field`, in the form that needle__column_append_value() takes. `value` borrows
 * from `text` or from `room`. */
needle_status needle__scalar_parse(const needle__field *field, needle_text text, needle__scalar_room *room,
                                   needle__bytes *value, needle_error *err);

/* Like needle__scalar_parse(), but returns only the reason for a failure, or NULL on success. */
const char *needle__scalar_read(const needle__field *field, needle_text text, needle__scalar_room *room,
                                needle__bytes *value);

/* Returns a read-only column of one row, which borrows a value of fixed width or the byte of a bool. */
static inline needle__column needle__scalar_column(const needle__field *field, const uint8_t *value)
{
    return (needle__column){.field = field, .length = 1, .data = {(uint8_t *)value, field->width, 0, false}};
}

static inline int64_t needle__floor_divide(int64_t value, int64_t divisor, uint64_t *rest)
{
    int64_t remainder = value % divisor;
    *rest = (uint64_t)(remainder < 0 ? remainder + divisor : remainder);
    return value / divisor - (remainder < 0);
}

#endif
