/* Reads one file of an Iceberg table in the table's own types, by the specification's "Column Projection". */
#ifndef NEEDLE_ICEBERG_REWRITE_READER_H
#define NEEDLE_ICEBERG_REWRITE_READER_H

#include "iceberg_rewrite/base.h"
#include "parquet/scan.h"

/* {0} is closed. It must not move while open. */
typedef struct {
    needle__arena arena;
    const char *uri;
    needle__scan *scan;
    needle__field
        schema; /* what was asked for, with the file's partition values as those of absent columns */
    needle__column batch;
    uint64_t position; /* in the file, of the next batch */

    const needle__ice_input *input; /* NULL if deletes and row lineage do not count */
    needle__row_range *deleted;
    size_t deleted_count;
    needle__buf rows;
    needle__column live;
} needle__ice_reader;

/* Reads the footer, and checks that the file can be read as `schema`, which holds top-level columns of the
 * table. The reader then gives every stored row. Close it after a failure too. */
needle_status needle__ice_reader_open(needle__ice_reader *reader, const needle__ice_table *table,
                                      const needle__source_file *file, const needle__field *schema,
                                      needle_error *err);

/* Opens a reader of the live rows of an input, in the base's schema and with their row lineage. */
needle_status needle__ice_reader_open_live(needle__ice_reader *reader, const needle__ice_base *base,
                                           const needle__ice_input *input, size_t batch_bytes,
                                           needle_error *err);

/* Sets *batch to the next rows, or to NULL at the end. They last until the next call. */
needle_status needle__ice_reader_next(needle__ice_reader *reader, const needle__column **batch,
                                      needle_error *err);

/* If the file has the layout "row-groups", gives the field ids of its key, of which `ids` holds
 * NEEDLE__MAX_KEY_PARTS. Otherwise *count is 0. */
needle_status needle__ice_reader_layout(const needle__ice_reader *reader, int32_t *ids, size_t *count,
                                        needle_error *err);

void needle__ice_reader_close(needle__ice_reader *reader);

#endif
