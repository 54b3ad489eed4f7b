/* Giving rows that are being written the values of their computed columns. */
#ifndef NEEDLE_LAKE_WRITE_COMPUTED_COLUMNS_H
#define NEEDLE_LAKE_WRITE_COMPUTED_COLUMNS_H

#include "catalog/table.h"
#include "column/column.h"

/* Memory for one thread and one table; {0} is ready for use. Each array has an item for each of the schema.
 */
typedef struct {
    needle__arena arena;
    size_t count;
    const needle__column **results;
    const needle__column **inputs;
    needle__column *slices, *computed, *merged;
    /* Checking a row computes all its columns. That is slow, so rows are read this way only to find the one
     * for which a batch has failed. */
    bool row_by_row;
} needle__computed_columns;

/* NEEDLE_EINVAL from these means that an expression has failed for a row. The message names the column and
 * the values, unless `visible`, the columns that the writer may know of, lacks it. */

/* Fills in the computed columns of a batch of the table's `stored`, and tests its aliases. A key that comes
 * out null is NEEDLE_EINVAL too. Then *row is the row, and the batch is as it was. */
needle_status needle__computed_columns_fill_batch(needle__computed_columns *computed_columns,
                                                  const needle__table_def *table,
                                                  const needle__field *visible, needle__column *batch,
                                                  size_t *row, needle_error *err);

/* Computes one row of such a batch: the columns that are `checked`, or all if `row_by_row`. Then results[i]
 * is column i of the schema, until the next call. With `visible` NULL, what fails is null. */
needle_status needle__computed_columns_fill_row(needle__computed_columns *computed_columns,
                                                const needle__table_def *table, const needle__field *visible,
                                                const needle__column *batch, size_t row, needle_error *err);

void needle__computed_columns_release(needle__computed_columns *computed_columns);

#endif
