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
    bool once;          /* it is not safe to repeat, so a failure is not retried */

    /* With a service, such as "glue", the request is signed by SigV4 with the store's keys for S3. The URL's
     * query must then be sorted by name. */
    const char *aws_service;
    const char *aws_region;  /* NULL: the store's region for S3 */
    needle__buf *aws_origin; /* NULL, or where to append the source of those keys, for messages */
} needle__http_request;

/* Makes the request with the store's connections, CA file and retries. Any
 * answer but 408, 429, 500, 502, 503 and 504 is NEEDLE_OK, with its code in *status and its body appended to
 * `reply`; redirects are not followed. Errors hold no header, body, query or password. */
needle_status needle__http(needle_store *store, const needle__http_request *request, long *status,
                           needle__buf *reply, const needle__control *control, needle_error *err);

/* Appends the URL of a service of AWS, such as "glue", with no slash at its end. A NULL `region` is the
 * store's region for S3. */
needle_status needle__aws_service_url(needle_store *store, const char *service, const char *region,
                                      needle__buf *out, needle_error *err);

/* A grant holds settings for the objects whose URIs start with `prefix`. A member that is NULL or 0 keeps
 * the value of the base store. The access key, secret key and session token are replaced together. */
typedef struct {
    const char *prefix; /* such as "s3://bucket/table", "s3" or ""; s3a:// counts as s3:// */
    const char *endpoint;
    const char *region;
    const char *access_key;
    const char *secret_key;
    const char *session_token;
    const char *bearer_token; /* an OAuth 2 token for GCS or Azure, or a SAS */
    needle_addressing addressing;
    bool remote_signing; /* the issuer signs each request to S3, and there are no keys */
    int64_t expires_ms;  /* since 1970; 0 if unknown */
} needle__store_grant;

typedef struct {
    const char *method, *region, *url;
    needle__bytes headers; /* each "name: value", and a NUL */
} needle__unsigned_request;

/* The service that grants come from. Its functions run on the threads that make requests. */
typedef struct {
    void *context;
    /* Calls needle__store_regrant(). It is called before the grants expire, and when a store says that they
     * have. Calls never overlap. */
    needle_status (*renew)(void *context, needle_store *derived, const needle__control *control,
                           needle_error *err);
    /* Appends the URL to send to, and the headers to send in the form above. Calls may overlap. */
    needle_status (*sign)(void *context, const needle__unsigned_request *request, needle__buf *url,
                          needle__buf *headers, const needle__control *control, needle_error *err);
    void (*close)(void *context); /* called when the derived store closes */
} needle__grant_issuer;

/* Derives a store that shares the connections and the disk cache of `base`, and has no grants yet. On success
 * it takes the `issuer`, which may be NULL. The caller closes *out. */
needle_status needle__store_derive(needle_store *base, const needle__grant_issuer *issuer, needle_store **out,
                                   needle_error *err);

/* Replaces the grants of a derived store with copies of these, even while other threads use it. For each URI
 * the store obeys the grant with the longest matching prefix, and of several such grants the last. */
needle_status needle__store_regrant(needle_store *derived, const needle__store_grant *grants, size_t count,
                                    needle_error *err);

#endif
