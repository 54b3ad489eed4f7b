/* Chunks of remote objects in a local folder, which any number of processes may share:
 *
 *     chunks-v1/usage                          the bytes in use, as a 64-bit number; its lock admits one
 * writer chunks-v1/<uu>/<URI hash>-<version hash>-<chunk number>      the chunk, then its XXH3
 *
 * A checksum is seeded with its file's name, so a chunk that is torn, damaged or misplaced is only a miss,
 * and nothing needs syncing. When the folder is full, the chunks read longest ago go. */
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

/* A span is a read with an `expect`, of whole chunks; an object's last one may be short. Loading fills the
 * chunks at either end that are cached, and returns the span between them. */
needle__read needle__disk_cache_load(const needle__disk_cache *cache, const needle__read *span);

/* Keeps as much as it can: a full disk or a busy lock only costs a later read. */
void needle__disk_cache_keep(const needle__disk_cache *cache, const needle__read *span);

needle_status needle__disk_cache_drop(const needle__disk_cache *cache, const char *uri, needle_error *err);

#endif
