/* Prints the values of a column as text or JSON, and parses them from text, the same way in every locale.
 * Parsing a printed value gives the same value back. */
#ifndef NEEDLE_COLUMN_TEXT_H
#define NEEDLE_COLUMN_TEXT_H

#include "column/column.h"

/* Appends `count` copies of the scalar that `text` spells: binary as base64, times in ISO 8601 or as an
 * integer in the column's unit. NEEDLE_EINVAL quotes text that the type cannot hold exactly. */
needle_status needle__text_parse(needle__column *column, needle_text text, size_t count, needle_error *err);

/* Appends a value unquoted: nothing for a null, JSON for a nested one. */
void needle__text_format(const needle__column *column, size_t row, needle__buf *out);

/* Appends a value as JSON. Integers keep every digit; timestamps are ISO 8601; decimals, NaN and infinities
 * are strings; binary is base64. */
void needle__text_json(const needle__column *column, size_t row, needle__buf *out);

/* Like needle__text_json(), but a value of type json is written as itself and not as a string. Ingest
 * reads this form. */
void needle__text_jsonl(const needle__column *column, size_t row, needle__buf *out);

enum {
    NEEDLE__JSON_EMBEDDED = 1,       /* as needle__text_jsonl() writes it */
    NEEDLE__JSON_INT64_AS_STRING = 2 /* at any depth */
};

/* Like needle__text_json(), in a style that is any of those flags. */
void needle__text_json_as(const needle__column *column, size_t row, unsigned style, needle__buf *out);

/* Whether text begins or ends with a blank: a tab, a line end, or any of Unicode's spaces, also those without
 * width. */
bool needle__ends_in_blank(needle__bytes text);

/* Like needle__ends_in_blank(), and quick for text that has a visible ASCII character at each end. */
static inline bool needle__is_padded(needle__bytes text)
{
    return text.left > 0 && ((int8_t)text.next[0] <= ' ' || (int8_t)text.next[text.left - 1] <= ' ') &&
           needle__ends_in_blank(text);
}

/* Parses one end of a time range, given in ISO 8601 or as milliseconds since 1970, to nanoseconds since
 * 1970. A bare date gives the first nanosecond of its UTC day, or the last nanosecond if `upper` is true.
 * A count of milliseconds gives the first or last nanosecond of that millisecond in the same way. */
needle_status needle__text_parse_bound(const char *text, bool upper, __int128 *ns, needle_error *err);

/* Appends an instant, such as "2024-01-31T12:00:00.250Z". */
void needle__text_instant(int64_t ms, needle__buf *out);

/* Returns the nanoseconds in one unit of a time column. That may be a timestamp, a duration, a date, or an
 * integer, which counts milliseconds. Returns 0 for a type that cannot be a time column. */
int64_t needle__time_unit_ns(const needle__field *field);

#endif
