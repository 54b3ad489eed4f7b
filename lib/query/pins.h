/* The cached blocks that a wave counts on, and therefore does not fetch. Pinning them keeps the wave's own
 * reads, or those of another thread, from evicting a block before it is decoded. Each evicted block would
 * cost another round of reads. */
#ifndef NEEDLE_QUERY_PINS_H
#define NEEDLE_QUERY_PINS_H

#include "store/cache/block_cache.h"

typedef struct {
    needle__cache_key key;
    needle__cached *block;
} needle__pin;

/* {0} is an empty set. */
typedef struct {
    needle__pin *slots; /* a hash table with linear probing, at most half full */
    size_t slot_count;  /* 0, or a power of two */
    size_t count;
} needle__pins;

/* Takes over the caller's pin of a block, in the place of any block with that key. When out of memory it
 * unpins the block, which only risks another round. */
void needle__pins_add(needle__pins *pins, const needle__cache_key *key, needle__cached *block);

/* Finds a block, and gives the caller a pin of its own on it. NULL if the set lacks the block. */
needle__cached *needle__pins_find(needle__pins *pins, const needle__cache_key *key);

void needle__pins_release(needle__pins *pins); /* leaves an empty set */

#endif
