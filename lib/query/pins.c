#include "query/pins.h"

#include "base/memory.h"

enum { FIRST_SLOTS = 16 };

/* The slot that has the key, or the empty slot where it would be. */
static needle__pin *slot_of(const needle__pins *pins, const needle__cache_key *key)
{
    for (size_t i = needle__cache_key_hash(key);; i++) {
        needle__pin *slot = &pins->slots[i & (pins->slot_count - 1)];
        if (!slot->block || memcmp(&slot->key, key, sizeof *key) == 0)
            return slot;
    }
}

static bool grow(needle__pins *pins)
{
    needle__pins larger = {NULL, NEEDLE__MAX(pins->slot_count * 2, FIRST_SLOTS), pins->count};
    larger.slots = needle__calloc(larger.slot_count, sizeof *larger.slots);
    if (!larger.slots)
        return false;
    for (size_t i = 0; i < pins->slot_count; i++) {
        if (pins->slots[i].block)
            *slot_of(&larger, &pins->slots[i].key) = pins->slots[i];
    }
    free(pins->slots);
    *pins = larger;
    return true;
}

void needle__pins_add(needle__pins *pins, const needle__cache_key *key, needle__cached *block)
{
    if (pins->count >= pins->slot_count / 2 && !grow(pins)) {
        needle__cache_unpin(block);
        return;
    }
    needle__pin *slot = slot_of(pins, key);
    pins->count += !slot->block;
    needle__cache_unpin(slot->block);
    *slot = (needle__pin){*key, block};
}

needle__cached *needle__pins_find(needle__pins *pins, const needle__cache_key *key)
{
    needle__cached *block = pins->count > 0 ? slot_of(pins, key)->block : NULL;
    return block ? needle__cache_pin(block) : NULL;
}

void needle__pins_release(needle__pins *pins)
{
    for (size_t i = 0; i < pins->slot_count; i++)
        needle__cache_unpin(pins->slots[i].block);
    free(pins->slots);
    *pins = (needle__pins){0};
}
