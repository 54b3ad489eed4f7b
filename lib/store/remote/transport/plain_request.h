/* A request that is no call on an object: needle__http() without a store. */
#ifndef NEEDLE_STORE_REMOTE_EXCHANGE_H
#define NEEDLE_STORE_REMOTE_EXCHANGE_H

#include "store/http.h"
#include "store/remote/s3/sigv4.h"

typedef struct {
    needle__http_request request;
    const needle__limits *limits;
    const needle__signing *signing; /* NULL: unsigned */
    bool direct;                    /* use no proxy */
} needle__exchange;

needle_status needle__exchange_run(const needle__exchange *exchange, long *status, needle__buf *reply,
                                   const needle__control *control, needle_error *err);

#endif
