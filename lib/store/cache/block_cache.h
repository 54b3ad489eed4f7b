/* A cache of blocks of lake files in memory, bounded in bytes and shared by threads. It holds blocks, never
 * results. A block is named by its file's identity and its offset there. */
#ifndef NEEDLE_STORE_CACHE_BLOCK_CACHE_H
#define NEEDLE_STORE_CACHE_BLOCK_CACHE_H

#include "store/store.h"

typedef struct needle__cache needle__cache;

typedef struct {
    uint64_t file[2]; /* a 128-bit digest of the URI and identity */
    uint64_t offset;
} needle__cache_key;

/* Stays valid, even if evicted, until it is unpinned. NEEDLE__BUF_SLACK readable bytes follow its data. */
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

/* After a miss, whether a block that is cheap to read again is worth keeping: yes while there is room, and
 * then only if it was also missed within the last cacheful of misses. */
bool needle__cache_wants(needle__cache *cache, const needle__cache_key *key, size_t size);

/* A pinned block for the caller to fill, which no one else sees before it is published. NULL if it is too
 * large to be worth keeping, or when out of memory. */
needle__cached *needle__cache_reserve(needle__cache *cache, size_t size);

/* The block stays pinned. `favoured` ones, the dictionaries, stay longest. */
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
