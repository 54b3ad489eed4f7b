/* A session holds everything that a store knows about remote services. It is created at the first remote
 * request. The child of a fork creates a new one, because a lock of the old session may be held by a
 * thread that does not exist in the child. */
#ifndef NEEDLE_STORE_REMOTE_CLIENT_SESSION_H
#define NEEDLE_STORE_REMOTE_CLIENT_SESSION_H

#include "store/cache/disk_cache.h"
#include "store/remote/client/credentials.h"
#include "store/remote/client/singleflight.h"

/* What the error replies of a bucket's server have shown to be wrong in the settings. */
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

/* The whole forms of HTTP URLs that have secrets (store/url_secrets.h). Each JSON object may be NULL. */
typedef struct {
    struct json_t *given;  /* maps the public form of a URL to the URL */
    struct json_t *listed; /* maps a URL without its user and query to such lines of the credentials file */
    needle__identity file; /* the version of that file that was read */
} needle__known_urls;

struct needle__session {
    unsigned epoch;
    needle__session *inherited;
    const needle_store *store;
    needle__transport_limits limits;
    needle__hedging hedging;
    needle__disk_cache disk_cache; /* borrows from the store's */
    needle__singleflight in_flight;
    atomic_bool warned_of_slicing;

    pthread_mutex_t lock; /* guards the fields below, and the grants of derived stores */
    needle__arena arena;
    needle__service_state services[NEEDLE__SERVICES];
    needle__bucket_correction *corrections;
    needle__known_urls urls;
};

needle_status needle__session_of(needle_store *store, needle__session **out, needle_error *err);

/* Closes a session and those that it inherited across forks. Accepts NULL. */
void needle__session_close(needle__session *session);

/* Gives the state of a service, whose settings are loaded at its first use. The caller holds the session's
 * lock. */
needle_status needle__session_service(needle__session *session, const needle__service *service,
                                      needle__service_state **out, needle_error *err);

/* The grant that gives a request its credentials. */
typedef struct {
    needle_store *store; /* the derived store that holds it; NULL if no grant does */
    uint64_t version;
    bool remote_signing;
} needle__grant_in_use;

/* Lets the grants of a derived store that cover `uri` change `address`. If one has credentials, it fills
 * `keys` and `use`. The caller holds the session's lock. */
needle_status needle__grants_apply(needle_store *store, const char *uri, needle__service_address *address,
                                   needle__access_keys *keys, needle__grant_in_use *use, needle_error *err);

/* Asks the store's issuer for new grants, unless another thread has done so. If the grant has not `expired`
 * yet, this waits for no other thread, and a failure is left for a later call to report. */
needle_status needle__grants_renew(const needle__grant_in_use *use, bool expired,
                                   const needle__control *control, needle_error *err);

#endif
