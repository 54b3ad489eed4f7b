#include "base/counters.h"

#include <sched.h>
#include <stdatomic.h>
#include <string.h>

#include "base/error.h"
#include "base/memory.h"

enum { SHARDS = 64, FIRST_MEMBER = offsetof(needle_counters, store_requests) };

_Static_assert(sizeof(needle_counters) == FIRST_MEMBER + NEEDLE__COUNTERS * sizeof(uint64_t),
               "each counter is a member of needle_counters");

/* A core adds to the counts in its own cache line. */
static struct {
    _Alignas(64) _Atomic uint64_t counts[NEEDLE__COUNTERS];
} shards[SHARDS];

void needle__counter_add(needle__counter counter, uint64_t amount)
{
    if (amount > 0)
        atomic_fetch_add_explicit(&shards[(size_t)sched_getcpu() % SHARDS].counts[counter], amount,
                                  memory_order_relaxed);
}

needle_status needle_counters_read(needle_counters *out, needle_error *err)
{
    NEEDLE__REQUIRE(out, err);
    if (out->struct_size < FIRST_MEMBER)
        return needle__fail(err, NEEDLE_EINVAL, "set struct_size of the needle_counters to its size");
    uint64_t sums[NEEDLE__COUNTERS] = {0};
    for (size_t shard = 0; shard < SHARDS; shard++) {
        for (size_t i = 0; i < NEEDLE__COUNTERS; i++)
            sums[i] += atomic_load_explicit(&shards[shard].counts[i], memory_order_relaxed);
    }
    size_t room = out->struct_size - FIRST_MEMBER;
    memset((char *)out + FIRST_MEMBER, 0, room);
    memcpy((char *)out + FIRST_MEMBER, sums, NEEDLE__MIN(room, sizeof sums));
    return NEEDLE_OK;
}
