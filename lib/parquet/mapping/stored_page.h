/* A page as it is stored in a file, which is what a scan or the writer hands to the mapper. */
#ifndef NEEDLE_PARQUET_MAPPING_STORED_PAGE_H
#define NEEDLE_PARQUET_MAPPING_STORED_PAGE_H

#include "parquet/format/format.h"

typedef struct {
    size_t leaf;
    needle__codec codec;
    const needle__page_header *header;
    uint64_t offset;       /* where lookups find the stored bytes, which follow the header */
    const uint8_t *stored; /* header->stored_size bytes, then NEEDLE__BUF_SLACK readable ones */
    const uint8_t *raw;    /* NULL, or a writer's header->raw_size uncompressed bytes, with the same slack */
} needle__stored_page;

#endif
