/* Signs requests to the directory buckets of S3 Express One Zone. Such a request carries the keys of a
 * session, which CreateSession gives for one bucket and five minutes. */
#ifndef NEEDLE_STORE_REMOTE_S3_EXPRESS_H
#define NEEDLE_STORE_REMOTE_S3_EXPRESS_H

#include "store/remote/client/api_call.h"

/* Signs a request that has all its other headers. */
needle_status needle__s3_express_sign(const needle__api_call *call, needle__request *request,
                                      needle_error *err);

#endif
