/* What the client of another service, such as an Iceberg REST catalog, needs from a store. It can send
 * single HTTP requests, and it can derive a store that uses the credentials which that service hands out
 * (grants). In a build without NEEDLE_WITH_REMOTE, a request fails with a message that names the option. */
#ifndef NEEDLE_STORE_HTTP_H
#define NEEDLE_STORE_HTTP_H

#include "store/store.h"

typedef struct {
    const char *method;         /* NULL: GET */
    const char *url;            /* sent as it is: encode its parts with needle__uri_encode() */
    const char *const *headers; /* each "Name: value"; one with a control character is NEEDLE_EINVAL */
    size_t header_count;
    needle__bytes body;
    size_t reply_limit; /* a longer reply is NEEDLE_ELIMIT; 0: 64 MiB */
} needle__http_request;

/* Makes the request, which must be safe to repeat, with the store's connections, CA file and retries. Any
 * answer but 408, 429, 500, 502, 503 and 504 is NEEDLE_OK, with its code in *status and its body appended to
 * `reply`; redirects are not followed. Errors hold no header, body, query or password. */
needle_status needle__http(needle_store *store, const needle__http_request *request, long *status,
                           needle__buf *reply, const needle__control *control, needle_error *err);

/* A grant holds settings for the objects whose URIs start with `prefix`. A member that is NULL or 0 keeps
 * the value of the base store. The access key, secret key and session token are replaced together. */
typedef struct {
    const char *prefix; /* such as "s3://bucket/table", "s3" or ""; s3a:// counts as s3:// */
    const char *endpoint;
    const char *region;
    const char *access_key;
    const char *secret_key;
    const char *session_token;
    const char *bearer_token; /* an OAuth 2 token, for GCS */
    needle_addressing addressing;
} needle__store_grant;

/* Derives a store that shares the connections and the disk cache of `base`. For each URI it obeys the
 * grant with the longest matching prefix, and of several such grants the last. The grants are copied. The
 * caller closes *out. */
needle_status needle__store_derive(needle_store *base, const needle__store_grant *grants, size_t count,
                                   needle_store **out, needle_error *err);

/* Gives a derived store new grants before the old ones expire. Safe while other threads use it. */
needle_status needle__store_regrant(needle_store *derived, const needle__store_grant *grants, size_t count,
                                    needle_error *err);

#endif
