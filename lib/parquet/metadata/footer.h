/* The footer of a Parquet file: the parts of FileMetaData that reading needs. Statistics and the
 * `file_offset` fields are left out, because some writers have got them wrong. */
#ifndef NEEDLE_PARQUET_METADATA_FOOTER_H
#define NEEDLE_PARQUET_METADATA_FOOTER_H

#include "parquet/metadata/schema.h"

/* A column chunk: the pages of one leaf column in one row group. Offsets and sizes are in bytes. */
typedef struct {
    int64_t start; /* the file offset of its first page */
    int64_t stored_size;
    int64_t raw_size;
    int64_t entries;
    int32_t physical;
    int32_t codec;
    uint32_t encodings; /* a bit for each needle__encoding that it uses */
    bool described;     /* it has ColumnMetaData */
    bool encrypted;
    bool external; /* its pages are in another file */
} needle__chunk;

typedef struct {
    int64_t rows;
    needle__chunk *chunks; /* one for each leaf */
    size_t chunk_count;
} needle__row_group;

typedef struct {
    needle__bytes key;
    needle__bytes value;
} needle__footer_entry;

typedef struct {
    needle__schema *schema;
    uint64_t rows; /* in all row groups */
    needle__row_group *groups;
    size_t group_count;
    needle__footer_entry *entries; /* the key-value entries that are text */
    size_t entry_count;
    needle__bytes created_by;
} needle__footer;

/* Returns the value of the key-value entry called `name`, or NULL. */
const needle__bytes *needle__footer_find(const needle__footer *footer, const char *name);

#endif
