/* Sends authenticated requests to an Iceberg REST catalog: with a bearer token, with OAuth 2 client
 * credentials, or signed by SigV4. Once a session is open, any number of threads may use it. */
#ifndef NEEDLE_SOURCE_ICEBERG_REST_SESSION_H
#define NEEDLE_SOURCE_ICEBERG_REST_SESSION_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/arena.h"
#include "source/iceberg/catalog.h"

enum { NEEDLE__REST_MOST_HEADERS = 16 }; /* of the user's */

/* Its strings live in its arena, until it closes. */
typedef struct {
    pthread_mutex_t lock; /* guards the arena */
    needle__arena arena;
    needle_store *store; /* borrowed */
    const char *uri;     /* of the catalog, with no slash at its end */
    const char *headers[NEEDLE__REST_MOST_HEADERS];
    size_t header_count;
    const char *secret;    /* of the client credentials, or NULL */
    const char *oauth_url; /* where `oauth_form` is exchanged for a token */
    const char *oauth_form;
    const char *aws_service; /* NULL unless requests are signed */
    const char *aws_region;
    _Atomic(const char *) authorization; /* the header, or NULL */
} needle__rest_session;

/* Signs in. `table` has been checked. Close `session` after a failure too. */
needle_status needle__rest_session_open(needle__rest_session *session, const needle_iceberg_table *table,
                                        needle_store *store, const needle__control *control,
                                        needle_error *err);
void needle__rest_session_close(needle__rest_session *session);

/* Moves a buffer's text into the session's arena. */
needle_status needle__rest_keep(needle__rest_session *session, needle__buf *text, const char **out,
                                needle_error *err);

typedef struct {
    const char *url;
    const char *body;    /* NULL: a GET; otherwise JSON to POST */
    const char *missing; /* what status 404 means, for the message */
    /* Each outranks a header of the session that has its name, as the session's outrank the protocol's. */
    const char *const *headers;
    size_t header_count;
    bool once; /* it is not safe to send twice, so a failure is not retried */
} needle__rest_request;

/* Gives the JSON of a reply with status 200, which the caller drops. Any other status is an error that names
 * its cause. Signs in again if the token has expired. */
needle_status needle__rest_call(needle__rest_session *session, const needle__rest_request *request,
                                const needle__control *control, json_t **out, needle_error *err);

#endif
