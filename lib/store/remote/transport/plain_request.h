/* A request that is no call on an object: needle__http() without a store. */
#ifndef NEEDLE_STORE_REMOTE_TRANSPORT_PLAIN_REQUEST_H
#define NEEDLE_STORE_REMOTE_TRANSPORT_PLAIN_REQUEST_H

#include "store/http.h"
#include "store/remote/transport/transfer.h"

typedef struct {
    needle__http_request request;
    const needle__transport_limits *limits;
    void (*sign)(void *signer, needle__request *request); /* called for each attempt; NULL: unsigned */
    void *signer;
    bool direct; /* use no proxy */
} needle__plain_request;

needle_status needle__plain_request_send(const needle__plain_request *plain, long *status, needle__buf *reply,
                                         const needle__control *control, needle_error *err);

#endif
