#include "store/request_cost.h"

#include "base/memory.h"
#include "store/handle.h"

enum { LOCAL_REQUEST_COST = 64 << 10 };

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
    bool small = (next_end - start) / 4 <= NEEDLE__MAX(cost_bytes, NEEDLE__LARGEST_JOINED_READ / 4);
    return next_start - end <= cost_bytes && small;
}
