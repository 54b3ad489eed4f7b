/* Reading a segment of included rows from front to back, in bounded memory. The rows do not pass through the
 * object's mapping, so they stay out of the process's memory and out of the mirror of a remote index. */
#ifndef NEEDLE_INDEX_BUILD_SEGMENT_SCAN_H
#define NEEDLE_INDEX_BUILD_SEGMENT_SCAN_H

#include "column/column.h"
#include "index/format/included.h"

typedef struct needle__segment_scan needle__segment_scan;

/* The arguments must outlive the scan. Close *out also after a failure. */
needle_status needle__segment_scan_open(const needle__segment *segment, needle_store *store,
                                        const needle__control *control, needle__segment_scan **out,
                                        needle_error *err);
void needle__segment_scan_close(needle__segment_scan *scan); /* accepts NULL */

/* How many rows to read at once. */
uint64_t needle__segment_batch_rows(const needle__segment *segment);

/* Reads the included columns of some rows, with one request. The batch is valid until the next call. */
needle_status needle__segment_scan_read(needle__segment_scan *scan, needle__row_range rows,
                                        const needle__column **batch, needle_error *err);

#endif
