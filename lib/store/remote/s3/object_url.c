#include "store/remote/s3/object_url.h"

#include <stdio.h>

#include "store/uri.h"

#define HOST_LABEL "abcdefghijklmnopqrstuvwxyz0123456789-"

/* A name with a dot or a capital would not match the wildcard in the service's certificate, or its DNS. */
static bool is_virtual(const needle__service_address *address, const char *bucket, size_t size)
{
    if (address->addressing != NEEDLE_ADDRESSING_AUTO)
        return address->addressing == NEEDLE_ADDRESSING_VIRTUAL;
    bool amazon = address->endpoint[0] ? strstr(address->endpoint, ".amazonaws.com") != NULL
                                       : !address->service->global_host;
    return amazon && size < 64 && strspn(bucket, HOST_LABEL) == size;
}

needle_status needle__object_url(const needle__service_address *address, const char *uri, bool of_bucket,
                                 needle__buf *url, needle_error *err)
{
    const char *bucket = uri + needle__uri_bucket_start(uri), *key = needle__uri_key(uri);
    size_t size = needle__uri_bucket_end(uri) - needle__uri_bucket_start(uri);
    if (strspn(bucket, HOST_LABEL "ABCDEFGHIJKLMNOPQRSTUVWXYZ._") != size || bucket[0] == '.')
        return needle__fail(err, NEEDLE_EINVAL,
                            "the bucket's name may hold only letters, digits, '.', '-' and '_'");
    if (!of_bucket && !key[0])
        return needle__fail(err, NEEDLE_EINVAL, "is a bucket, not an object");

    char own[128];
    const char *endpoint = address->endpoint, *scheme = address->plain ? "http" : "https";
    if (!endpoint[0]) {
        endpoint = own;
        if (address->service->global_host)
            snprintf(own, sizeof own, "%s://%s", scheme, address->service->global_host);
        else
            snprintf(own, sizeof own, "%s://s3.%s.amazonaws.com%s", scheme, address->region,
                     strncmp(address->region, "cn-", 3) == 0 ? ".cn" : "");
    }
    bool virtual = is_virtual(address, bucket, size);
    if (virtual) {
        const char *host = strstr(endpoint, "://") + 3;
        needle__buf_append(url, endpoint, (size_t)(host - endpoint));
        needle__buf_append(url, bucket, size);
        needle__buf_byte(url, '.');
        needle__buf_text(url, host);
    } else {
        needle__buf_text(url, endpoint);
        needle__buf_byte(url, '/');
        needle__buf_append(url, bucket, size);
    }
    if (virtual || !of_bucket)
        needle__buf_byte(url, '/');
    if (!of_bucket)
        needle__uri_encode(url, key, strlen(key), "/");
    return needle__buf_status(url, err);
}
