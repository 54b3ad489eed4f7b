/* Parses JSON objects into rows of a table's stored columns, in one pass and without building a tree. Numbers
 * never pass through a double, so integers and decimals are exact. docs/ingest.md says what each type
 * accepts.
 *
 * Only one thread at a time may use a parser. */
#ifndef NEEDLE_INGEST_ROWS_JSON_ROWS_H
#define NEEDLE_INGEST_ROWS_JSON_ROWS_H

#include "ingest/rows/row_validator.h"

typedef struct needle__json_rows needle__json_rows;

/* The validator must outlive the parser. */
needle_status needle__json_rows_open(const needle__row_validator *validator, needle__json_rows **out,
                                     needle_error *err);
void needle__json_rows_close(needle__json_rows *parser); /* accepts NULL */

/* The state with which the parser computes columns to check rows. The parser's thread may use it too. */
needle__computed_columns *needle__json_rows_computed_columns(needle__json_rows *parser);

/* Appends an event, which is one object, to a batch of `stored`, and validates the row as of `now_ms`. Any
 * failure leaves the batch as it was. NEEDLE_EINVAL means that the event is bad, and its message gives the
 * reason and the column's name. */
needle_status needle__json_rows_add(needle__json_rows *parser, needle__bytes event, int64_t now_ms,
                                    needle__column *batch, needle_error *err);

/* Does the same for the first of several objects in `in`, and consumes that object. `in_line` says that `in`
 * is one line, where only objects and commas may follow. After a failure, `in` starts at the fault. */
needle_status needle__json_rows_next(needle__json_rows *parser, needle__bytes *in, bool in_line,
                                     int64_t now_ms, needle__column *batch, needle_error *err);

/* Appends one JSON value to one of the batch's columns. The message of NEEDLE_EINVAL names the column. */
needle_status needle__json_rows_value(needle__json_rows *parser, needle_text text, needle__column *batch,
                                      size_t column, needle_error *err);

/* Reads the keys of a bad event, as far as that is possible. Each of `keys` becomes a column of one row, or
 * NULL if that key cannot be read. The columns belong to the parser, and last until its next call. */
needle_status needle__json_rows_keys(needle__json_rows *parser, needle__bytes event,
                                     const needle__column *keys[NEEDLE__VALIDATED_KEY_COUNT],
                                     needle_error *err);

#endif
