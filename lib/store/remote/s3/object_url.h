/* Turns the URI of an object in a bucket into the URL that serves it, in path style or virtual-hosted
 * style. */
#ifndef NEEDLE_STORE_REMOTE_S3_OBJECT_URL_H
#define NEEDLE_STORE_REMOTE_S3_OBJECT_URL_H

#include "store/remote/client/settings.h"

/* The zone in the name of an S3 Express directory bucket, such as usw2-az1 in logs--usw2-az1--x-s3. It is
 * empty for any other bucket. */
needle__bytes needle__bucket_zone(const char *uri);

/* Appends the canonical URL of the object, or of its bucket. */
needle_status needle__object_url(const needle__service_address *address, const char *uri, bool of_bucket,
                                 needle__buf *url, needle_error *err);

#endif
