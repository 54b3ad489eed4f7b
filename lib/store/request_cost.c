#include "store/request_cost.h"

#include "base/memory.h"
#include "store/handle.h"

enum {
    LOCAL_REQUEST_COST = 64 << 10,
    /* One connection to a store carries about this much in the time of a round trip or two. Beyond it,
     * parallel requests finish sooner than a single one. Reads of this size also fit the disk cache. */
    LARGEST_JOINED_READ = 3 << 20
};

uint64_t needle__request_cost_bytes(const needle_store *store, bool local)
{
    if (local)
        return LOCAL_REQUEST_COST;
    while (store && store->base)
        store = store->base;
    return store ? store->options.request_cost_bytes : NEEDLE__REMOTE_REQUEST_COST;
}

bool needle__reads_join(uint64_t cost_bytes, uint64_t start, uint64_t end, uint64_t next_start,
                        uint64_t next_end)
{
    if (next_start <= end)
        return true;
    bool small = (next_end - start) / 4 <= NEEDLE__MAX(cost_bytes, LARGEST_JOINED_READ / 4);
    return next_start - end <= cost_bytes && small;
}
