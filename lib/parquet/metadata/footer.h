/* A file's footer: the parts of FileMetaData that reading needs. Statistics are left out, because writers
 * have got them wrong, and so are the `file_offset` fields. */
#ifndef NEEDLE_PARQUET_METADATA_FOOTER_H
#define NEEDLE_PARQUET_METADATA_FOOTER_H

#include "parquet/metadata/schema.h"

typedef struct {
    int64_t start; /* of its first page */
    int64_t stored_size;
    int64_t raw_size;
    int64_t entries;
    int32_t physical;
    int32_t codec;
    uint32_t encodings; /* a bit for each */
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
    needle__footer_entry *entries; /* those that are text */
    size_t entry_count;
    needle__bytes created_by;
} needle__footer;

/* Returns the value of the key-value entry called `name`, or NULL. */
const needle__bytes *needle__footer_find(const needle__footer *footer, const char *name);

#endif
