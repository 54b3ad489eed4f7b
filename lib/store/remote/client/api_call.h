/* An API call is one request about an object or a bucket, with its retries. The client finds the address
 * and the keys for it, has the service sign it, and interprets the reply.
 *
 * A client makes the calls of one operation, on one thread, and keeps the address and the keys from one
 * call to the next. */
#ifndef NEEDLE_STORE_REMOTE_CLIENT_API_CALL_H
#define NEEDLE_STORE_REMOTE_CLIENT_API_CALL_H

#include "store/remote/client/session.h"

/* The last request that the issuer of a grant was asked to sign, and its answer. */
typedef struct {
    needle__buf asked, url, headers;
    uint64_t signed_ns;
} needle__remote_signature;

struct needle__client {
    needle_store *store;
    needle__session *session;
    const needle__control *control;
    needle__signing_cache signing_cache;
    needle__remote_signature remote_signature;

    /* How `uri` was last routed. */
    const char *uri;
    bool signs;
    uint64_t routed_ns;
    needle__service_state *service;
    needle__service_address address;
    int64_t skew_ms;
    needle__access_keys keys;
    needle__grant_in_use grant;
};

/* Close it even after a failure. */
needle_status needle__client_open(needle__client *client, needle_store *store, const needle__control *control,
                                  needle_error *err);
void needle__client_close(needle__client *client);

struct needle__api_call {
    needle__transfer transfer; /* the caller sets its `uri`, and where the body goes */
    const char *method;        /* NULL: GET */
    const char *query;         /* canonical, as needle__sigv4_sign() needs it; may be NULL */
    needle__bytes body;
    const needle__identity *match; /* only this version */
    const char *upload_mark;
    bool if_absent;
    bool of_bucket;
    bool patient;

    /* Is called with every reply. It passes unexpected replies to needle__api_call_refused(). */
    needle_status (*accept)(needle__api_call *call, const needle__reply *reply, needle__bytes error_body,
                            needle_error *err);
    void *context;

    /* How the last attempt went out. */
    needle__client *client;
    const needle__service *service;
    bool is_signed;
    char region[64];
    int64_t skew_ms;
    uint64_t keys_version;
    needle__grant_in_use grant;
    unsigned refusals; /* attempts that certainly did nothing */
    char code[64];     /* of the last error document */
};

/* Adds to `traffic`, or to the `other_traffic` of the client's control if that is NULL. */
void needle__client_count(const needle__client *client, needle__traffic *traffic,
                          const needle__traffic *more);

/* Runs the calls that lie `stride` bytes apart, as one wave, and counts them as above. */
needle_status needle__client_run(needle__client *client, needle__api_call *first, size_t count, size_t stride,
                                 needle__traffic *traffic, needle_error *err);

static inline needle_status needle__client_call(needle__client *client, needle__api_call *call,
                                                needle_error *err)
{
    return needle__client_run(client, call, 1, sizeof *call, NULL, err);
}

/* Turns an error reply into an error that names the cause and the remedy. The status is NEEDLE_ENOTFOUND
 * only for a missing object, and NEEDLE_ECONFLICT for a failed condition. If the server says what would
 * work instead, the session remembers that and the call is retried. */
needle_status needle__api_call_refused(needle__api_call *call, const needle__reply *reply,
                                       needle__bytes error_body, needle_error *err);

/* Adds the call's condition as If-None-Match or If-Match, for a service that names versions by ETag. */
void needle__api_call_add_etag_condition(const needle__api_call *call, needle__request *request);

/* Whether an earlier attempt may have taken effect unseen. */
static inline bool needle__api_call_in_doubt(const needle__api_call *call)
{
    return call->transfer.sent > call->refusals;
}

/* NEEDLE_EUNSUPPORTED for an object whose bytes on the wire are not those stored. */
needle_status needle__api_call_require_plain(const needle__reply *reply, needle_error *err);

/* Checks a whole object against the checksum in its reply; a mismatch asks for a retry. */
needle_status needle__api_call_verify(const needle__reply *reply, needle__bytes object, needle_error *err);

/* The corrections for a URI's bucket, or NULL. If `create` is set, a missing entry is made. The caller
 * holds the session's lock. */
needle__bucket_correction *needle__session_correction(needle__session *session, const char *uri, bool create);

/* One PUT. `identity` may be NULL. */
needle_status needle__client_put(needle__client *client, const char *uri, needle__bytes data,
                                 needle__identity *identity, needle_error *err);

/* Appends the reply to a GET with this query, which must be a success of at most 1 MiB. The caller sets the
 * call's URI, its query and `of_bucket`. */
needle_status needle__client_get_document(needle__client *client, needle__api_call *call, needle__buf *body,
                                          needle_error *err);

/* One HEAD; *reply is what it gave. */
needle_status needle__client_head(needle__client *client, const char *uri, needle__identity *identity,
                                  needle__reply *reply, needle_error *err);

/* NEEDLE_EUNSUPPORTED for a web server's URI. */
needle_status needle__require_bucket(const char *uri, const char *action, needle_error *err);

#endif
