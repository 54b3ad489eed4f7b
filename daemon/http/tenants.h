/* What each tenant holds and has used. A tenant is a namespace, or the key of a token that has no namespace.
 * Records are kept in a search tree. The records that no connection holds are also on an LRU list, and the
 * oldest are evicted once there are `max_tenants` records. */
#ifndef NEEDLE_DAEMON_HTTP_TENANTS_H
#define NEEDLE_DAEMON_HTTP_TENANTS_H

#include "http/work_queue.h"

typedef enum { TENANT_NAMESPACE, TENANT_KEY } tenant_kind;
typedef enum { POOL_LOOKUPS, POOL_SQL, POOL_COUNT } pool; /* of workers */
typedef enum { RATE_LOOKUPS, RATE_INGEST, RATE_COUNT } rate;
typedef enum { MEMORY_REPLIES, MEMORY_UPLOADS, MEMORY_COUNT } memory;

typedef enum {
    USAGE_REQUESTS,
    USAGE_REFUSED,
    USAGE_LOOKUPS,
    USAGE_QUERIES,
    USAGE_INGESTED_BYTES,
    USAGE_REPLY_BYTES,
    USAGE_WORKER_US,
    USAGE_SQL_US,
    USAGE_COUNT
} usage;

enum { TENANT_NAME_SIZE = 128 };

/* A tenant's name. A longer name is cut short, and ends in a digest of the whole. */
typedef struct {
    tenant_kind kind;
    size_t size;
    char text[TENANT_NAME_SIZE];
} tenant_name;

typedef struct tenant {
    tenant_name name; /* first, so that the tree compares records and names alike */
    bool limited;     /* false only for the record of callers that name no tenant */
    work_queue_lane lanes[POOL_COUNT];
    _Atomic uint64_t memory[MEMORY_COUNT];
    _Atomic uint64_t used[USAGE_COUNT];

    /* The set's lock guards the rest. */
    TAILQ_ENTRY(tenant) link;
    uint64_t connections;
    int64_t since;                   /* seconds since 1970 */
    double paid_until_s[RATE_COUNT]; /* when the rate will have covered all that was spent, by clock_us() */
} tenant;

typedef TAILQ_HEAD(tenant_list, tenant) tenant_list;

typedef struct {
    pthread_mutex_t lock;
    const settings *settings;
    void *tree;
    tenant_list held, idle;
    uint64_t count;
    tenant unconfined;
} tenants;

void tenants_init(tenants *self, const settings *config);
void tenants_release(tenants *self); /* accepts {0} */

bool tenant_name_make(tenant_kind kind, needle_text text, tenant_name *out);
bool tenant_is(const tenant *one, const tenant_name *name);

/* Counts a connection for the tenant, whose record then stays until it leaves. Gives NULL if memory is short,
 * or, with *full set, if the tenant has its share of connections. */
tenant *tenants_join(tenants *self, const tenant_name *name, bool *full);
void tenants_leave(tenants *self, tenant *one); /* accepts NULL */

/* Applies a rate limit. It takes `amount` from the tenant's allowance and returns 0, or takes nothing and
 * returns the seconds until the tenant may try again. A second's worth may be spent at once. A larger amount
 * passes when nothing is owed, and is paid off after. */
uint64_t tenants_spend(tenants *self, tenant *one, rate which, uint64_t amount);

/* Adds to what the tenant owes, regardless of its rate limit. A negative amount is a refund. */
void tenants_charge(tenants *self, tenant *one, rate which, int64_t amount);

/* Appends the JSON of /v1/usage, for all tenants or for the tenant of this name. */
void tenants_write_usage(tenants *self, const tenant_name *only, needle__buf *out);

#endif
