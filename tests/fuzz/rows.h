/* Text to the rows of a table that has a column of each type, for the JSON and CSV targets. */
#ifndef NEEDLE_TESTS_FUZZ_ROWS_H
#define NEEDLE_TESTS_FUZZ_ROWS_H

#include <needle/ingest.h>

#include "fuzz.h"
#include "ingest/rows/row_validator.h"

const needle__row_validator *fuzz_validator(bool ignore_unknown);

/* Each row, written as JSON, must be read back as the same row. */
void fuzz_check_rows(const needle__column *batch);

/* Parses the input as a file, and checks its rows in place of staging them. Its size chooses the flags. */
void fuzz_load_text(const uint8_t *data, size_t size, needle_ingest_format format);

#endif
