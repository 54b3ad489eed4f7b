/* All that a store knows about remote services. It is made at the first remote request, and again in the
 * child of a fork, where a lock of the old one may be held by a thread that no longer exists. */
#ifndef NEEDLE_STORE_REMOTE_CLIENT_SESSION_H
#define NEEDLE_STORE_REMOTE_CLIENT_SESSION_H

#include "store/cache/disk_cache.h"
#include "store/remote/client/credentials.h"
#include "store/remote/client/singleflight.h"

/* What a bucket's server has corrected us on. */
typedef struct needle__bucket_correction {
    struct needle__bucket_correction *next;
    const char *bucket;             /* with its scheme */
    char region[64];                /* "": as configured */
    int64_t skew_ms;                /* its clock less ours */
    const needle__service *service; /* whose protocol it really speaks; NULL: as configured */
} needle__bucket_correction;

typedef struct {
    bool loaded; /* then `settings` no longer changes */
    needle__service_settings settings;
    needle__credential_provider provider;
} needle__service_state;

struct needle__session {
    unsigned epoch;
    needle__session *inherited;
    const needle_store *store;
    needle__transport_limits limits;
    needle__disk_cache disk_cache;
    needle__singleflight in_flight;
    atomic_bool warned_of_slicing;

    pthread_mutex_t lock; /* guards the fields below, and the grants of derived stores */
    needle__arena arena;
    needle__service_state services[NEEDLE__SERVICES];
    needle__bucket_correction *corrections;
};

needle_status needle__session_of(needle_store *store, needle__session **out, needle_error *err);

/* Closes a session and those that it inherited across forks. Accepts NULL. */
void needle__session_close(needle__session *session);

/* Lets the grants of a derived store that cover `uri` change `address`, and fill `keys` if *has_keys comes
 * out true. The caller holds the session's lock. */
needle_status needle__grants_apply(const needle_store *store, const char *uri,
                                   needle__service_address *address, needle__access_keys *keys,
                                   bool *has_keys, needle_error *err);

#endif
