/* Reading one Parquet file from start to end, in bounded memory, and mapping it on the way. Each byte of a
 * remote object is fetched once. Every error names the file. */
#ifndef NEEDLE_PARQUET_SCAN_H
#define NEEDLE_PARQUET_SCAN_H

#include "column/column.h"
#include "parquet/metadata/footer.h"
#include "store/store.h"

typedef struct needle__scan needle__scan;

/* Reads the footer. `identity` is the version to read, or NULL for the current one. `store` and `control`
 * must outlive the scan. */
needle_status needle__scan_open(needle_store *store, const char *uri, const needle__identity *identity,
                                const needle__control *control, needle__scan **out, needle_error *err);
void needle__scan_close(needle__scan *scan);

/* These live as long as the scan. */
needle__schema *needle__scan_schema(needle__scan *scan);
const needle__footer *needle__scan_footer(const needle__scan *scan);
const needle__identity *needle__scan_identity(const needle__scan *scan);
uint64_t needle__scan_rows(const needle__scan *scan);

/* Before choosing columns: reads the values as an index's `schema` of this file does, which must outlive the
 * scan. Does nothing if the file stores its columns otherwise. */
void needle__scan_read_as(needle__scan *scan, const needle__schema *schema);

/* Before the first batch: makes the file seem to hold only this row group. */
void needle__scan_only_group(needle__scan *scan, size_t group);

/* Chooses, once and before the first batch, the top-level columns that batches hold, by position, and
 * whether to map the file. Mapping reads and checks every page of every column. */
needle_status needle__scan_select(needle__scan *scan, const size_t *columns, size_t count, bool map,
                                  needle_error *err);

/* After choosing: trades a little speed for memory, with batches of about `batch_bytes` from the first. */
void needle__scan_spare_memory(needle__scan *scan, size_t batch_bytes);

/* The size of its buffers for pages and dictionaries, which the file's writer decided. */
size_t needle__scan_memory(const needle__scan *scan);

/* The schema of the batches. */
const needle__field *needle__scan_selection(const needle__scan *scan);

/* Sets *batch to the next rows, or to NULL at the end. It stays the scan's until the next call, but the
 * caller may take its buffers. With no columns chosen it has only a length. */
needle_status needle__scan_next(needle__scan *scan, needle__column **batch, needle_error *err);

/* After the last batch: appends the file map, whose size is a multiple of 8. */
needle_status needle__scan_map(needle__scan *scan, needle__buf *out, needle_error *err);

#endif
