/* Caches chunks of remote objects in a local folder, which any number of processes may share:
 *
 *     chunks-v1/usage
 *         the bytes in use, as a 64-bit number; a lock on this file admits one writer at a time
 *     chunks-v1/<uu>/<URI hash>-<version hash>-<chunk number>
 *         the chunk, followed by its XXH3 checksum
 *
 * Each checksum is seeded with the name of its file. A chunk that is torn, damaged or misplaced is
 * therefore only a miss, and nothing needs to be synced. When the folder is full, the chunks that were
 * read longest ago are removed. */
#ifndef NEEDLE_STORE_CACHE_DISK_CACHE_H
#define NEEDLE_STORE_CACHE_DISK_CACHE_H

#include "store/store.h"

enum { NEEDLE__CHUNK_SIZE = 64 << 10 };

typedef struct {
    char *folder; /* NULL: there is no disk cache */
    uint64_t capacity;
} needle__disk_cache;

/* Makes the folder, for its owner only. */
needle_status needle__disk_cache_prepare(const needle__disk_cache *cache, needle_error *err);

/* A span is a read of whole chunks that has an `expect`. The last chunk of an object may be short. This
 * function fills the cached chunks at either end of the span, and returns the span that is left between
 * them. */
needle__read needle__disk_cache_load(const needle__disk_cache *cache, const needle__read *span);

/* Keeps as much as it can: a full disk or a busy lock only costs a later read. */
void needle__disk_cache_keep(const needle__disk_cache *cache, const needle__read *span);

needle_status needle__disk_cache_drop(const needle__disk_cache *cache, const char *uri, needle_error *err);

#endif
