/* An in-memory cache of blocks of data files, which is bounded in bytes and shared by threads. It never
 * holds the results of queries. A block's key is the identity of its file and its offset in that file. */
#ifndef NEEDLE_STORE_CACHE_BLOCK_CACHE_H
#define NEEDLE_STORE_CACHE_BLOCK_CACHE_H

#include "store/store.h"

typedef struct needle__cache needle__cache;

typedef struct {
    uint64_t file[2]; /* a 128-bit digest of the URI and identity */
    uint64_t offset;
} needle__cache_key;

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

/* Pins a block, or returns NULL. */
needle__cached *needle__cache_find(needle__cache *cache, const needle__cache_key *key);

/* Whether a block is there. This counts as neither a use nor a miss. */
bool needle__cache_holds(needle__cache *cache, const needle__cache_key *key);

/* After a miss, tells whether a block that is cheap to read again is worth keeping. While the cache has
 * room, every block is. After that, a block is worth keeping only if it was also missed recently, which
 * means that the misses since then would not fill the cache. */
bool needle__cache_wants(needle__cache *cache, const needle__cache_key *key, size_t size);

/* Reserves a pinned block for the caller to fill. No other thread sees it before it is published. Returns
 * NULL if the block is too large to be worth keeping, or if memory runs out. */
needle__cached *needle__cache_reserve(needle__cache *cache, size_t size);

/* Makes a reserved block visible, and leaves it pinned. `favoured` blocks, which are the dictionaries, are
 * evicted last. */
void needle__cache_publish(needle__cache *cache, const needle__cache_key *key, needle__cached *block,
                           bool favoured);
needle__cached *needle__cache_pin(needle__cached *block); /* once more; returns it */
void needle__cache_unpin(needle__cached *block);          /* accepts NULL */

typedef struct {
    uint64_t capacity;
    uint64_t bytes;
    uint64_t hits;
    uint64_t misses;
} needle__cache_stats;

needle__cache_stats needle__cache_measure(needle__cache *cache);

#endif
