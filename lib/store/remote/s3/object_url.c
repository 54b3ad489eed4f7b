#include "store/remote/s3/object_url.h"

#include "store/remote/s3/endpoints.h"
#include "store/uri.h"

#define HOST_LABEL "abcdefghijklmnopqrstuvwxyz0123456789-"

static bool bucket_ends_with(const char *uri, const char *suffix)
{
    size_t end = needle__uri_bucket_end(uri), size = strlen(suffix);
    return end - needle__uri_bucket_start(uri) > size && strncmp(uri + end - size, suffix, size) == 0;
}

needle__bytes needle__bucket_zone(const char *uri)
{
    const char *suffix =
        bucket_ends_with(uri, "--xa-s3") ? "--xa-s3" : "--x-s3"; /* the first: an access point */
    if (!bucket_ends_with(uri, suffix))
        return (needle__bytes){0};
    const char *bucket = uri + needle__uri_bucket_start(uri),
               *end = uri + needle__uri_bucket_end(uri) - strlen(suffix);
    for (const char *zone = end; zone - bucket >= 2; zone--) {
        if (zone[-1] == '-' && zone[-2] == '-')
            return (needle__bytes){(const uint8_t *)zone, (size_t)(end - zone)};
    }
    return (needle__bytes){0};
}

/* A name with a dot or a capital would not match the wildcard in the service's certificate, or its DNS. */
static bool is_virtual(const needle__service_address *address, const char *uri, const char *bucket,
                       size_t size)
{
    bool is_own = !address->endpoint[0] && !address->service->global_host;
    bool is_zonal = needle__bucket_zone(uri).left > 0;
    if (is_own && (is_zonal || address->variant.accelerate))
        return true;
    if (is_zonal && strstr(address->endpoint, "s3express"))
        return true;
    if (address->addressing != NEEDLE_ADDRESSING_AUTO)
        return address->addressing == NEEDLE_ADDRESSING_VIRTUAL;
    bool amazon = address->endpoint[0] ? strstr(address->endpoint, ".amazonaws.com") != NULL
                                       : !address->service->global_host;
    return amazon && size < 64 && strspn(bucket, HOST_LABEL) == size;
}

static needle_status write_own_host(const needle__service_address *address, const char *uri, needle__buf *url,
                                    needle_error *err)
{
    if (address->service->global_host) {
        needle__buf_text(url, address->service->global_host);
        return NEEDLE_OK;
    }
    if (bucket_ends_with(uri, "--op-s3") || bucket_ends_with(uri, ".mrap"))
        return needle__fail(
            err, NEEDLE_EUNSUPPORTED,
            "S3 on Outposts and Multi-Region Access Points are not supported; name the bucket itself");
    return needle__aws_s3_host(address->region, address->variant, needle__bucket_zone(uri), url, err);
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

    const char *endpoint = address->endpoint, *host = NULL;
    bool virtual = is_virtual(address, uri, bucket, size);
    if (endpoint[0]) {
        host = strstr(endpoint, "://") + 3;
        needle__buf_append(url, endpoint, (size_t)(host - endpoint));
    } else {
        needle__buf_text(url, address->plain ? "http://" : "https://");
    }
    if (virtual) {
        needle__buf_append(url, bucket, size);
        needle__buf_byte(url, '.');
    }
    if (host)
        needle__buf_text(url, host);
    else
        NEEDLE__TRY(write_own_host(address, uri, url, err));
    if (!virtual) {
        needle__buf_byte(url, '/');
        needle__buf_append(url, bucket, size);
    }
    if (virtual || !of_bucket)
        needle__buf_byte(url, '/');
    if (!of_bucket)
        needle__uri_encode(url, key, strlen(key), "/");
    return needle__buf_status(url, err);
}
