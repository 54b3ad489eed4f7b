/* Turns the URI of an object in a bucket into the URL that serves it, in path style or virtual-hosted
 * style. */
#ifndef NEEDLE_STORE_REMOTE_S3_OBJECT_URL_H
#define NEEDLE_STORE_REMOTE_S3_OBJECT_URL_H

#include "store/remote/client/settings.h"

/* Appends the canonical URL of the object, or of its bucket. */
needle_status needle__object_url(const needle__service_address *address, const char *uri, bool of_bucket,
                                 needle__buf *url, needle_error *err);

#endif
