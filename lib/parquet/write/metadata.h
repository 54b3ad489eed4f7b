/* Writes page headers and the footer, as Thrift. */
#ifndef NEEDLE_PARQUET_WRITE_METADATA_H
#define NEEDLE_PARQUET_WRITE_METADATA_H

#include "parquet/write/chunk.h"

typedef struct {
    uint64_t offset, size;
} needle__out_span;

/* What the footer says of one column chunk. */
typedef struct {
    needle__encoding encoding;
    needle__out_span span;
    uint64_t data_offset; /* of the first data page */
    uint64_t plain_size;  /* with page headers */
    uint64_t data_pages;
    uint64_t entries, nulls;
    bool bounded;
    needle__out_bound min, max;
    needle__out_span column_index, offset_index;
} needle__out_column;

typedef struct {
    uint64_t rows;
    needle__out_column *columns; /* one for each leaf */
    uint64_t copies;             /* where the copies of its pages start, when interleaved */
} needle__out_group;

typedef struct {
    const needle__out_plan *plan;
    needle__codec codec;
    const size_t *sorted_by; /* leaves */
    size_t sorted_count;
    needle__out_group *groups;
    size_t group_count;
    const char **metadata; /* footer entries: names and values alternate */
    size_t metadata_count;
    bool for_iceberg; /* as in needle__file_options */
} needle__out_footer;

void needle__emit_page_header(needle__emitter *t, const needle__page_header *header);
void needle__emit_footer(needle__emitter *t, const needle__out_footer *footer);

#endif
