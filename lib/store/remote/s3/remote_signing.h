/* Has the issuer of a grant sign requests to S3, for a reader that gets no keys of its own. */
#ifndef NEEDLE_STORE_REMOTE_S3_REMOTE_SIGNING_H
#define NEEDLE_STORE_REMOTE_S3_REMOTE_SIGNING_H

#include "store/remote/client/api_call.h"

/* Signs a request that has all its other headers. A read's range and condition are left unsigned, so that one
 * signature serves all the reads of an object in a wave. */
needle_status needle__s3_sign_remotely(const needle__api_call *call, needle__request *request,
                                       needle_error *err);

#endif
