/* Sends a request to a service of AWS other than S3, such as Glue, signed with the keys that the store uses
 * for S3. */
#ifndef NEEDLE_STORE_REMOTE_S3_AWS_REQUEST_H
#define NEEDLE_STORE_REMOTE_S3_AWS_REQUEST_H

#include "store/remote/client/session.h"

/* Does what needle__http() does, for a request that has an `aws_service`. */
needle_status needle__aws_request_send(needle__session *session, const needle__http_request *request,
                                       long *status, needle__buf *reply, const needle__control *control,
                                       needle_error *err);

#endif
