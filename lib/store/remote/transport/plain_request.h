/* A plain request is an HTTP request that is not about an object in a store, such as one to a catalog or
 * to a service that hands out credentials. It is retried as needle__http() describes, but it needs no
 * store. */
#ifndef NEEDLE_STORE_REMOTE_TRANSPORT_PLAIN_REQUEST_H
#define NEEDLE_STORE_REMOTE_TRANSPORT_PLAIN_REQUEST_H

#include "store/http.h"
#include "store/remote/transport/transfer.h"

typedef struct {
    needle__http_request request;
    const needle__transport_limits *limits;
    void (*sign)(void *signer, needle__request *request); /* called for each attempt; NULL: unsigned */
    void *signer;
    /* Whether a reply asks for a retry that its status alone does not; may be NULL. */
    bool (*is_transient)(long status, needle__bytes error_body);
    const char *ca_file; /* see needle__request */
    bool direct;         /* use no proxy */
} needle__plain_request;

/* Also after a failure, *status is that of the last reply, or 0 if none came. */
needle_status needle__plain_request_send(const needle__plain_request *plain, long *status, needle__buf *reply,
                                         const needle__control *control, needle_error *err);

#endif
