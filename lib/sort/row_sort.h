/* A stable external sort of any number of rows, within a memory budget. Rows that do not fit are spilled
 * to disk as sorted runs, which are merged at the end. */
#ifndef NEEDLE_SORT_ROW_SORT_H
#define NEEDLE_SORT_ROW_SORT_H

#include "base/control.h"
#include "column/arrow.h"
#include "sort/order.h"

typedef struct needle__row_sorter needle__row_sorter;

/* All that this points to must outlive the sorter. */
typedef struct {
    const needle__field *schema;
    needle__row_order order;
    size_t memory_bytes;
    const char *temp_dir;           /* NULL: $TMPDIR, or /var/tmp */
    const needle__control *control; /* may be NULL */
    size_t threads;                 /* 0: one */
} needle__row_sort_options;

needle_status needle__row_sorter_open(const needle__row_sort_options *opts, needle__row_sorter **out,
                                      needle_error *err);
needle_status needle__row_sorter_add(needle__row_sorter *sorter, const needle__column *batch,
                                     needle_error *err);

/* After the last add: sets *batch to the next rows in order, or to NULL at the end. It stays the sorter's
 * until the next call. */
needle_status needle__row_sorter_next(needle__row_sorter *sorter, needle__column **batch, needle_error *err);

/* Call this after the last add. If all rows are in memory, *batch is those rows and *rows their numbers in
 * sorted order, or NULL if they are in order already. Threads may share both. If rows were spilled, *batch
 * is NULL. The call takes no rows away from needle__row_sorter_next(). */
needle_status needle__row_sorter_held(needle__row_sorter *sorter, const needle__column **batch,
                                      const uint32_t **rows, needle_error *err);

uint64_t needle__row_sorter_spilled(const needle__row_sorter *sorter); /* bytes written to disk */
void needle__row_sorter_close(needle__row_sorter *sorter);

#endif
