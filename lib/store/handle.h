/* The members of a needle_store. Opening a store only copies its options. Everything that remote objects
 * need lives in a session, which the first remote request creates. */
#ifndef NEEDLE_STORE_HANDLE_H
#define NEEDLE_STORE_HANDLE_H

#include <stdatomic.h>

#include "base/arena.h"
#include "store/http.h"

typedef struct needle__session needle__session;

typedef enum {
    NEEDLE__SERVICE_S3,
    NEEDLE__SERVICE_GCS,
    NEEDLE__SERVICE_AZURE,
    NEEDLE__SERVICES
} needle__service_kind;

enum { NEEDLE__REMOTE_REQUEST_COST = 256 << 10 }; /* the default of `request_cost_bytes` */

struct needle_store {
    atomic_size_t references;
    needle__arena arena; /* the options' strings, or the grants */
    needle_store_options options;
    needle_service_options services[NEEDLE__SERVICES];
    needle_azure_options azure;
    _Atomic(needle__session *) session;
    _Atomic(struct needle__disk_cache *) disk_cache; /* NULL until its settings have been read */

    /* A derived store uses the session of its base, whose lock guards the grants. */
    needle_store *base;
    needle__store_grant *grants;
    size_t grant_count;
    needle__grant_issuer issuer;
    _Atomic uint64_t grant_version; /* counts the times that it got grants */
    _Atomic int64_t renew_ms;       /* when to ask for new grants; 0: never */
    _Atomic int64_t expires_ms;     /* when the first of them expires; 0: unknown */
    _Atomic unsigned renewing;      /* 0, or one more than the fork epoch of the thread that is asking */
};

/* Replaces *text, unless it is NULL, by a copy in the arena; "" becomes NULL. False when out of memory. */
bool needle__store_own_text(needle__arena *arena, const char **text);

#endif
