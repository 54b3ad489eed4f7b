/* Evaluates the computed columns of rows that are being written. */
#ifndef NEEDLE_LAKE_WRITE_COMPUTED_COLUMNS_H
#define NEEDLE_LAKE_WRITE_COMPUTED_COLUMNS_H

#include "catalog/table.h"
#include "column/column.h"

/* Working memory for one thread and one table. {0} is ready for use. Each array has an item for each column
 * of the table's schema. */
typedef struct {
    needle__arena arena;
    size_t count;
    const needle__column **results;
    const needle__column **inputs;
    needle__column *slices, *computed, *merged;
    /* If set, checking a row computes all of its columns. That is slow, so it is used only to find the row
     * for which a batch has failed. */
    bool row_by_row;
} needle__computed_columns;

/* NEEDLE_EINVAL from these functions means that an expression has failed for a row. `visible` has the columns
 * that the writer may know of. The message names the column and the values only if the column is among
 * those. */

/* Fills in the computed columns of a batch of the table's `stored` columns, and tests the table's aliases. A
 * key that comes out null is NEEDLE_EINVAL too. After that error, *row is the failed row, and the batch is
 * unchanged. */
needle_status needle__computed_columns_fill_batch(needle__computed_columns *computed_columns,
                                                  const needle__table_def *table,
                                                  const needle__field *visible, needle__column *batch,
                                                  size_t *row, needle_error *err);

/* Computes one row of such a batch: the columns that are `checked`, or all columns with `row_by_row`. Until
 * the next call, results[i] is column i of the schema. If `visible` is NULL, a failed expression gives
 * null. */
needle_status needle__computed_columns_fill_row(needle__computed_columns *computed_columns,
                                                const needle__table_def *table, const needle__field *visible,
                                                const needle__column *batch, size_t row, needle_error *err);

void needle__computed_columns_release(needle__computed_columns *computed_columns);

#endif
