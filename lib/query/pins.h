/* The cached blocks that a plan counts on. Pinning them keeps the plan's own reads, or another thread's, from
 * evicting one before it is decoded, which would cost a round for each. */
#ifndef NEEDLE_QUERY_PINS_H
#define NEEDLE_QUERY_PINS_H

#include "store/cache/block_cache.h"

typedef struct {
    needle__cache_key key;
    needle__cached *block;
} needle__pin;

/* {0} is an empty set. */
typedef struct {
    needle__pin *items;
    size_t count;
    size_t capacity;
    size_t sorted; /* how many there were when last sorted */
} needle__pins;

/* Takes the block's pin over. Without memory it lets the block go, which only risks a round. */
void needle__pins_add(needle__pins *pins, const needle__cache_key *key, needle__cached *block);

/* The block with one more pin, which is the caller's; or NULL. */
needle__cached *needle__pins_find(needle__pins *pins, const needle__cache_key *key);

void needle__pins_release(needle__pins *pins); /* leaves an empty set */

#endif
