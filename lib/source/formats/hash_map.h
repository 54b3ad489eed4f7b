/* A hash map from borrowed bytes to a number, with open addressing; {0} is an empty one. */
#ifndef NEEDLE_SOURCE_FORMATS_HASH_MAP_H
#define NEEDLE_SOURCE_FORMATS_HASH_MAP_H

#include "base/bytes.h"

typedef struct {
    needle__bytes key; /* `next` is NULL in a free slot */
    uint64_t hash;
    int64_t value;
} needle__hash_pair;

typedef struct {
    needle__hash_pair *slots;
    size_t capacity; /* 0 or a power of two */
    size_t count;
} needle__hash_map;

/* NULL if the key is absent. */
needle__hash_pair *needle__hash_map_find(const needle__hash_map *map, needle__bytes key);

/* The key's pair, which gets `value` only if it is new; NULL when out of memory. `key.next` is not NULL. */
needle__hash_pair *needle__hash_map_add(needle__hash_map *map, needle__bytes key, int64_t value);

void needle__hash_map_release(needle__hash_map *map);

static inline needle__bytes needle__hash_key(const char *text)
{
    return (needle__bytes){(const uint8_t *)text, strlen(text)};
}

#endif
