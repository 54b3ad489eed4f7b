/* Hashes the values of a row, for cursors. The hash does not depend on the file that holds the row, on the
 * width or unit of a column, or on the order of columns, and a column that is null adds nothing to it. So it
 * stays the same when a table is compacted, or gains or widens a column. */
#ifndef NEEDLE_QUERY_CURSOR_ROW_HASH_H
#define NEEDLE_QUERY_CURSOR_ROW_HASH_H

#include "column/column.h"

/* Returns what one column adds to the hash of a row. The caller checks `scratch` for a failed allocation. */
uint64_t needle__row_hash(const needle__column *column, size_t row, needle__match match,
                          needle__buf *scratch);

#endif
