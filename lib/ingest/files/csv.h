/* Finds and parses the records of a CSV file, following RFC 4180. A quote is special only where it opens a
 * cell, and any kind of line end ends a record. */
#ifndef NEEDLE_INGEST_FILES_CSV_H
#define NEEDLE_INGEST_FILES_CSV_H

#include "ingest/files/dialect.h"

typedef struct {
    needle_text text; /* borrows from the input, or from `spill` if the cell has doubled quotes */
    bool quoted;
    bool last; /* the cell ends its record */
} needle__csv_cell;

/* Consumes a cell and its separator, but not a line end. Gives NULL, or says what is wrong with the cell. */
const char *needle__csv_cell_next(needle_text *in, needle__csv_syntax syntax, needle__buf *spill,
                                  needle__csv_cell *out);

/* Gives the size in bytes of the whole records at the front of `text`, which the caller then takes away. */
size_t needle__csv_whole_records(const needle__dialect *dialect, const char *text, size_t size);

/* Appends all the records of `in` to the batch. After a failure, `in` starts at the bad record. */
needle_status needle__csv_parse(const needle__dialect *dialect, needle__parse_tools *tools, needle_text *in,
                                needle__column *batch, needle_error *err);

/* Gives the size in bytes of the bad record at the front of `in`, or 0 if the record's end is uncertain. */
size_t needle__csv_bad_record_size(const needle__dialect *dialect, needle__buf *spill, needle_text in);

/* Appends a bad record and its reason to `out`, as a line that loads once the record is mended. */
void needle__csv_set_aside(const needle__dialect *dialect, needle_text record, const char *reason,
                           needle__buf *out);

/* Appends the header that belongs above such lines. */
void needle__csv_set_aside_header(const needle__dialect *dialect, needle__buf *out);

#endif
