#include "source/formats/hash_map.h"

#include "base/hash.h"
#include "base/memory.h"

enum { FIRST_CAPACITY = 16 };

/* The slot that holds the key, or the free one where it belongs. */
static needle__hash_pair *probe(const needle__hash_map *map, needle__bytes key, uint64_t hash)
{
    for (size_t at = hash;; at++) {
        needle__hash_pair *slot = &map->slots[at & (map->capacity - 1)];
        if (!slot->key.next || (slot->hash == hash && needle__bytes_compare(slot->key, key) == 0))
            return slot;
    }
}

needle__hash_pair *needle__hash_map_find(const needle__hash_map *map, needle__bytes key)
{
    if (map->count == 0)
        return NULL;
    needle__hash_pair *slot = probe(map, key, needle__hash(key.next, key.left, 0));
    return slot->key.next ? slot : NULL;
}

static bool grow(needle__hash_map *map)
{
    needle__hash_map larger = {NULL, map->capacity ? map->capacity * 2 : FIRST_CAPACITY, map->count};
    larger.slots = needle__calloc(larger.capacity, sizeof *larger.slots);
    if (!larger.slots)
        return false;
    for (size_t i = 0; i < map->capacity; i++) {
        if (map->slots[i].key.next)
            *probe(&larger, map->slots[i].key, map->slots[i].hash) = map->slots[i];
    }
    free(map->slots);
    *map = larger;
    return true;
}

needle__hash_pair *needle__hash_map_add(needle__hash_map *map, needle__bytes key, int64_t value)
{
    if (map->count >= map->capacity / 4 * 3 && !grow(map))
        return NULL;
    uint64_t hash = needle__hash(key.next, key.left, 0);
    needle__hash_pair *slot = probe(map, key, hash);
    if (!slot->key.next) {
        *slot = (needle__hash_pair){key, hash, value};
        map->count++;
    }
    return slot;
}

void needle__hash_map_release(needle__hash_map *map)
{
    free(map->slots);
    *map = (needle__hash_map){0};
}
