/* A scan reads one Parquet file from start to end in bounded memory, and can build the file map on the
 * way. Each byte of a remote file is fetched once. Every error names the file. */
#ifndef NEEDLE_PARQUET_SCAN_H
#define NEEDLE_PARQUET_SCAN_H

#include "column/column.h"
#include "parquet/metadata/footer.h"
#include "store/store.h"

typedef struct needle__scan needle__scan;

/* Opens the file and reads its footer. `identity` is the version of the file to read, or NULL for the
 * current version. `store` and `control` must outlive the scan. */
needle_status needle__scan_open(needle_store *store, const char *uri, const needle__identity *identity,
                                const needle__control *control, needle__scan **out, needle_error *err);
void needle__scan_close(needle__scan *scan);

/* What these functions return lives as long as the scan. */
needle__schema *needle__scan_schema(needle__scan *scan);
const needle__footer *needle__scan_footer(const needle__scan *scan);
const needle__identity *needle__scan_identity(const needle__scan *scan);
uint64_t needle__scan_rows(const needle__scan *scan);

/* Makes the scan read values by `schema`, which an index stored for this file and which must outlive the
 * scan. It does nothing if the file stores its columns differently. Call it before choosing columns. */
void needle__scan_read_as(needle__scan *scan, const needle__schema *schema);

/* Reads as a VARIANT each group that lacks the annotation, but pairs by id with a json field of `table`. If
 * it sets *found, the schema is made anew, with the file's own ids. Call it before choosing columns. */
needle_status needle__scan_expect_variants(needle__scan *scan, const needle__field *table, bool *found,
                                           needle_error *err);

/* Limits the scan to one row group, as if the file held no other. Call it before the first batch. */
void needle__scan_only_group(needle__scan *scan, size_t group);

/* Chooses the top-level columns that batches hold, by position, and whether to build the file map. Call it
 * once, before the first batch. Building the map reads and checks every page of every column. */
needle_status needle__scan_select(needle__scan *scan, const size_t *columns, size_t count, bool map,
                                  needle_error *err);

/* The same for the columns whose field ids `wanted` has, with no file map. */
needle_status needle__scan_select_by_id(needle__scan *scan, const needle__field *wanted, needle_error *err);

/* Gives up a little speed to save memory. Every batch, the first included, then holds about `batch_bytes`.
 * Call it after choosing columns. */
void needle__scan_spare_memory(needle__scan *scan, size_t batch_bytes);

/* Returns the bytes in the scan's buffers for pages and dictionaries, whose sizes the file's writer
 * decided. */
size_t needle__scan_memory(const needle__scan *scan);

/* The schema of the batches. */
const needle__field *needle__scan_selection(const needle__scan *scan);

/* Sets *batch to the next rows, or to NULL at the end. The scan owns the batch, which is valid until the
 * next call, but the caller may take its buffers. If no columns were chosen, the batch has only a length. */
needle_status needle__scan_next(needle__scan *scan, needle__column **batch, needle_error *err);

/* Appends the file map, whose size is a multiple of 8 bytes. Call it after the last batch. */
needle_status needle__scan_map(needle__scan *scan, needle__buf *out, needle_error *err);

#endif
