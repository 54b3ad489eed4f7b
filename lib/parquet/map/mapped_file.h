/* A Parquet file as an index remembers it, with its schema and file map. That is enough to read any of its
 * rows without its footer. */
#ifndef NEEDLE_PARQUET_MAP_MAPPED_FILE_H
#define NEEDLE_PARQUET_MAP_MAPPED_FILE_H

#include "parquet/map/map.h"
#include "parquet/metadata/schema.h"
#include "store/cache/block_cache.h"

typedef struct {
    const char *uri;
    needle__identity identity;
    uint64_t rows;
    const needle__schema *schema;
    needle__bytes map; /* aligned to 8 bytes */
} needle__mapped_file;

/* Returns the key of the file's blocks in the block cache. The file's checksum is part of the key, to tell
 * apart two files that have the same size and modification time. */
static inline needle__cache_key needle__mapped_cache_key(const needle__mapped_file *file)
{
    needle__cache_key key = needle__cache_key_of(file->uri, &file->identity);
    key.file[0] ^= needle__map_file_checksum(file->map);
    return key;
}

#endif
