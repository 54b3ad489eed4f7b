/* Caches chunks of remote objects, and records that were derived from objects, in a local folder. Any number
 * of processes may share it:
 *
 *     chunks-v1/usage
 *         the bytes in use, as a 64-bit number; a lock on this file admits one writer at a time
 *     chunks-v1/<uu>/<URI hash>-<version hash>-<chunk number>
 *         the chunk, followed by its XXH3 checksum
 *     chunks-v1/<uu>/<URI hash>-<name>-<owner hash>-<format>
 *         a record, followed by its XXH3 checksum
 *
 * Each checksum is seeded with the name of its file. A chunk that is torn, damaged or misplaced is
 * therefore only a miss, and nothing needs to be synced. When the folder is full, the chunks that were
 * read longest ago are removed. */
#ifndef NEEDLE_STORE_CACHE_DISK_CACHE_H
#define NEEDLE_STORE_CACHE_DISK_CACHE_H

#include "store/cache/block_cache.h"

enum { NEEDLE__CHUNK_SIZE = 64 << 10 };

typedef struct needle__disk_cache {
    char *folder; /* NULL: there is no disk cache */
    uint64_t capacity;
} needle__disk_cache;

void needle__disk_cache_free(needle__disk_cache *cache); /* accepts NULL */

/* Makes the folder, for its owner only. */
needle_status needle__disk_cache_prepare(const needle__disk_cache *cache, needle_error *err);

/* A span is a read of whole chunks that has an `expect`. The last chunk of an object may be short. This
 * function fills the cached chunks at either end of the span, and returns the span that is left between
 * them. */
needle__read needle__disk_cache_load(const needle__disk_cache *cache, const needle__read *span);

/* Keeps as much as it can: a full disk or a busy lock only costs a later read. */
void needle__disk_cache_keep(const needle__disk_cache *cache, const needle__read *span);

/* Names a record. It is evicted as a chunk is. */
typedef struct {
    const char *uri;   /* the object that it was derived from */
    const char *owner; /* the index or lake on whose behalf it is kept */
    uint64_t name;
    uint8_t format; /* the version of its contents */
} needle__disk_record;

enum { NEEDLE__LARGEST_RECORD = 16 << 20 };

/* Returns a block for the caller to unpin, or NULL. */
needle__cached *needle__disk_cache_load_record(const needle__disk_cache *cache,
                                               const needle__disk_record *record);
void needle__disk_cache_keep_record(const needle__disk_cache *cache, const needle__disk_record *record,
                                    needle__bytes data);

/* Drops the chunks and records of every version of an object. */
needle_status needle__disk_cache_drop(const needle__disk_cache *cache, const char *uri, needle_error *err);

/* Drops every object that has a record of this owner. It looks at every file of the cache. */
needle_status needle__disk_cache_drop_owner(const needle__disk_cache *cache, const char *owner,
                                            needle_error *err);

/* Drops every object that may be this owner's, but for the `kept` ones. An object is known to be another's
 * only by a record of that other owner. It looks at every file of the cache. */
needle_status needle__disk_cache_keep_only(const needle__disk_cache *cache, const char *owner,
                                           const char *const *kept, size_t kept_count, needle_error *err);

/* Gives a store's disk cache, which lives as long as the store, or NULL if it has none. */
needle_status needle__store_disk_cache(needle_store *store, const needle__disk_cache **out,
                                       needle_error *err);

#endif
