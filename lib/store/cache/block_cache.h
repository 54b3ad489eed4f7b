/* An in-memory cache of what was read from data files, which is bounded in bytes and shared by threads. It
 * holds decompressed blocks, whose key is the identity of a file and an offset in it, and the entries of the
 * row cache (query/cache/row_cache.h). Blocks never evict those entries while they fill at most three
 * quarters of the cache. */
#ifndef NEEDLE_STORE_CACHE_BLOCK_CACHE_H
#define NEEDLE_STORE_CACHE_BLOCK_CACHE_H

#include "store/store.h"

typedef struct needle__cache needle__cache;

typedef struct {
    uint64_t file[2]; /* a digest of the URI and identity, and then needle__cache_object() of the URI */
    uint64_t offset;
} needle__cache_key;

static inline uint64_t needle__cache_key_hash(const needle__cache_key *key)
{
    uint64_t hash = (key->file[0] ^ key->offset) * 0x9e3779b97f4a7c15ULL;
    return hash ^ hash >> 32;
}

/* Is set in the `offset` of an entry of the row cache. */
#define NEEDLE__CACHE_ROWS (UINT64_C(1) << 63)

/* The index or lake on whose behalf a query caches rows. */
typedef struct {
    const char *name; /* where it lies; NULL if no rows are to be cached */
    /* The query reads a state of this generation. It may cache rows only while *purged is no higher. */
    uint64_t generation;
    const _Atomic uint64_t *purged;
} needle__cache_owner;

/* A cached block. It stays valid until it is unpinned, even if it is evicted. NEEDLE__BUF_SLACK readable
 * bytes follow its data. */
typedef struct {
    uint8_t *data;
    size_t size;
} needle__cached;

needle_status needle__cache_open(uint64_t capacity, needle__cache **out, needle_error *err);
void needle__cache_close(needle__cache *cache); /* accepts NULL; no block may still be pinned */

/* The key of a file's offset 0. */
needle__cache_key needle__cache_key_of(const char *uri, const needle__identity *identity);

/* Names all versions of a file. */
uint64_t needle__cache_object(const char *uri);

/* Drops all that is cached of some files, and sorts `objects`. */
void needle__cache_drop(needle__cache *cache, uint64_t *objects, size_t count);
void needle__cache_drop_all(needle__cache *cache);

uint64_t needle__cache_capacity(const needle__cache *cache);

/* The size of the largest block that is worth keeping. */
size_t needle__cache_largest(const needle__cache *cache);

/* Pins a block, or returns NULL. */
needle__cached *needle__cache_find(needle__cache *cache, const needle__cache_key *key);

/* Whether a block is there. This counts as neither a use nor a miss. */
bool needle__cache_holds(needle__cache *cache, const needle__cache_key *key);

/* Whether entries of the key's kind, blocks or rows, are being evicted. */
bool needle__cache_is_full(needle__cache *cache, const needle__cache_key *key);

/* After a miss, tells whether an entry is worth keeping. It is if it was also missed recently, which means
 * that the misses since then would not fill the cache. Rows cost little to keep, so they always are while the
 * cache has room. */
bool needle__cache_wants(needle__cache *cache, const needle__cache_key *key, size_t size);

/* Reserves a pinned block for the caller to fill. No other thread sees it before it is published. Returns
 * NULL if the block is too large to be worth keeping, or if memory runs out. */
needle__cached *needle__cache_reserve(needle__cache *cache, size_t size);

/* Allocates a pinned block that belongs to no cache. NULL if memory runs out. */
needle__cached *needle__cache_allocate(size_t size);

/* Makes a reserved block visible, and leaves it pinned. `favoured` blocks, which are the dictionaries, are
 * evicted last. */
void needle__cache_publish(needle__cache *cache, const needle__cache_key *key, needle__cached *block,
                           bool favoured);
needle__cached *needle__cache_pin(needle__cached *block); /* once more; returns it */
void needle__cache_unpin(needle__cached *block);          /* accepts NULL */

typedef struct {
    uint64_t capacity;
    uint64_t bytes;
    uint64_t hits; /* of blocks, as are the misses */
    uint64_t misses;
} needle__cache_stats;

needle__cache_stats needle__cache_measure(needle__cache *cache);

#endif
