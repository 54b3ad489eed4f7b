/* Converts a CSV cell to a value, allowing for the spellings that spreadsheets and exports use.
 *
 * A cell is first read in the standard form, such as 2024-01-31 or 1234.5. If that fails and the cell can
 * mean only one value, it is respelled in the standard form. Otherwise the error names the ambiguity. */
#ifndef NEEDLE_INGEST_FILES_CSV_VALUE_H
#define NEEDLE_INGEST_FILES_CSV_VALUE_H

#include "ingest/files/dialect.h"

/* Appends a cell to the batch's column at `position`, which has a scalar type other than text or binary. */
needle_status needle__csv_value_append(const needle__dialect *dialect, needle__parse_tools *tools,
                                       needle_text text, needle__column *batch, size_t position,
                                       needle_error *err);

/* Call this after the last record. It gives NEEDLE_EINVAL for an ambiguity that only a whole column shows. */
needle_status needle__csv_value_check_columns(const needle__dialect *dialect, needle_error *err);

#endif
