/* From the URI of an object in a bucket to the URL that serves it. */
#ifndef NEEDLE_STORE_REMOTE_S3_OBJECT_URL_H
#define NEEDLE_STORE_REMOTE_S3_OBJECT_URL_H

#include "store/remote/client/settings.h"

static inline bool needle__uri_is_http(const char *uri)
{
    return uri[0] == 'h';
}

/* "s3://" and "gs://" are equally long. */
enum { NEEDLE__SCHEME_SIZE = 5 };

/* The size of "s3://bucket". */
static inline size_t needle__uri_bucket_end(const char *uri)
{
    return NEEDLE__SCHEME_SIZE + strcspn(uri + NEEDLE__SCHEME_SIZE, "/");
}

static inline const char *needle__uri_key(const char *uri)
{
    const char *end = uri + needle__uri_bucket_end(uri);
    return end + (*end == '/');
}

/* Appends the canonical URL of the object, or of its bucket. */
needle_status needle__object_url(const needle__service_address *address, const char *uri, bool of_bucket,
                                 needle__buf *url, needle_error *err);

#endif
