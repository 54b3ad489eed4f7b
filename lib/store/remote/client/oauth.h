/* Fetches an OAuth 2 access token from a token endpoint (RFC 6749), or from an instance's metadata service.
 */
#ifndef NEEDLE_STORE_REMOTE_CLIENT_OAUTH_H
#define NEEDLE_STORE_REMOTE_CLIENT_OAUTH_H

#include "store/remote/client/credentials.h"

/* Appends a field to a URL-encoded form or query, unless `value` is NULL. */
void needle__form_add(needle__buf *form, const char *name, const char *value);

typedef struct {
    const char *url;
    const needle__buf *form; /* is sent by POST; NULL: GET */
    const char *header;      /* "Name: value", or NULL */
    const char *secret;      /* what the request proves itself with, which no message may repeat; or NULL */
    /* The service is on this machine's link, if it exists at all. It gets short timeouts and no proxy. */
    bool is_metadata;
} needle__token_request;

/* Sets the bearer token of `out` and its expiry, and clears the other secrets. A refusal is
 * NEEDLE_ESTOREACCESS, and quotes the server's reason. NEEDLE_EUNAVAILABLE means that nothing usable
 * answered. *status, unless that is NULL, is the HTTP status, or 0. */
needle_status needle__oauth_fetch(const needle__key_search *search, const needle__token_request *request,
                                  needle__access_keys *out, long *status, needle_error *err);

/* The limits of requests to a service on this machine's link, which answers at once or not at all. */
needle__transport_limits needle__metadata_limits(const needle__key_search *search);

#endif
