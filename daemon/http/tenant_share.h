/* A tenant's share of a resource that all tenants use, such as workers or connections. */
#ifndef NEEDLE_DAEMON_HTTP_TENANT_SHARE_H
#define NEEDLE_DAEMON_HTTP_TENANT_SHARE_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uint64_t capacity; /* for all together */
    uint64_t limit;    /* for one tenant */
} share;

/* Makes the share of a resource. A `limit` of 0 is half of the capacity. */
static inline share share_of(uint64_t capacity, uint64_t limit)
{
    if (limit == 0)
        limit = (capacity + 1) / 2;
    return (share){capacity, limit < capacity ? limit : capacity};
}

/* Whether a tenant that holds `own`, of the `total` that all hold, may take `more`. The last quarter is kept
 * for tenants that hold nothing, so that two or three busy tenants do not shut the rest out either. */
static inline bool share_allows(share of, uint64_t own, uint64_t total, uint64_t more)
{
    uint64_t quarter = of.capacity / 4, beyond_limit = of.capacity - of.limit;
    uint64_t kept = quarter < beyond_limit ? quarter : beyond_limit;
    return own == 0 || (own + more <= of.limit && (kept == 0 || total + more <= of.capacity - kept));
}

#endif
