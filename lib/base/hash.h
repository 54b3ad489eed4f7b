/* XXH3, for buckets and checksums. Its values are part of the stored formats. */
#ifndef NEEDLE_BASE_HASH_H
#define NEEDLE_BASE_HASH_H

#include <stdint.h>
#include <xxhash.h>

#ifdef NEEDLE_HAVE_XXH_DISPATCH
#include <xxh_x86dispatch.h> /* gives the same values with the widest vectors that the processor has */
#endif

static inline uint64_t needle__hash(const void *data, size_t size, uint64_t seed)
{
    return XXH3_64bits_withSeed(data, size, seed);
}

/* Starts the same hash, with seed 0, for bytes that arrive in several calls. Returns NULL when out of
 * memory. */
static inline XXH3_state_t *needle__hash_start(void)
{
    XXH3_state_t *state = XXH3_createState();
    if (state)
        XXH3_64bits_reset(state);
    return state;
}

#endif
