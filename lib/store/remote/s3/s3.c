#include "store/remote/s3/s3.h"

#include "base/memory.h"
#include "store/remote/s3/aws_keys.h"
#include "store/remote/s3/profile.h"
#include "store/remote/s3/protocol.h"
#include "store/remote/s3/remote_signing.h"

static bool reads_whole_object(const needle__api_call *call)
{
    const needle__read *range = call->transfer.range;
    if (call->method || call->of_bucket)
        return false;
    return !range || (call->match && range->offset == 0 && range->size == call->match->size);
}

static needle_status prepare(const needle__api_call *call, needle__request *request, needle_error *err)
{
    NEEDLE__TRY(needle__s3_start_request(call, "x-amz-meta-needle-upload", request, err));
    needle__api_call_add_etag_condition(call, request);
    if (reads_whole_object(call))
        needle__request_header(request, "x-amz-checksum-mode", "ENABLED");
    if (call->grant.remote_signing)
        return needle__s3_sign_remotely(call, request, err);
    if (call->is_signed)
        needle__s3_sign_request(call, &needle__sigv4_aws, "s3", request);
    return NEEDLE_OK;
}

static const char *first_set(const char *const *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (values[i])
            return values[i];
    }
    return NULL;
}

/* Needle's own variables outrank those of AWS's tools, which outrank the profile. */
static needle_status load_with_profile(const needle_service_options *options, const needle__profile *profile,
                                       needle__service_settings *out, needle_error *err)
{
    static const needle__variable_family families[] = {{"NEEDLE_S3_", false}, {"RAP_S3_", false}};
    const char *endpoints[] = {needle__env("AWS_ENDPOINT_URL_S3"), needle__env("AWS_ENDPOINT_URL"),
                               needle__profile_get(profile, "s3.endpoint_url"),
                               needle__profile_get(profile, "endpoint_url")};
    const char *regions[] = {needle__env("AWS_REGION"), needle__env("AWS_DEFAULT_REGION"),
                             needle__profile_get(profile, "region")};
    needle__settings_sources sources = {
        .service = &needle__s3_service,
        .families = families,
        .family_count = NEEDLE__COUNT(families),
        .key_family_count = NEEDLE__COUNT(families),
        .endpoint = first_set(endpoints, NEEDLE__COUNT(endpoints)),
        .region = first_set(regions, NEEDLE__COUNT(regions)),
        .addressing_style = needle__profile_get(profile, "s3.addressing_style"),
    };
    return needle__settings_service(options, &sources, out, err);
}

static needle_status load_settings(const needle_service_options *options, needle__service_settings *out,
                                   needle_error *err)
{
    needle__profile profile;
    needle_status st = needle__profile_load(NULL, &profile, err);
    if (st == NEEDLE_OK)
        st = load_with_profile(options, &profile, out, err);
    needle__profile_release(&profile);
    return st;
}

const needle__service needle__s3_service = {
    .schemes = {"s3://"},
    .prepare = prepare,
    .has_buckets = true,
    .has_regions = true,
    .kind = NEEDLE__SERVICE_S3,
    .default_region = "us-east-1",
    .load_settings = load_settings,
    .find_keys = needle__aws_keys_find,
    .no_keys_message = "no credentials found in the environment, ~/.aws or a role; set AWS_ACCESS_KEY_ID and "
                       "AWS_SECRET_ACCESS_KEY, or NEEDLE_S3_ANON_READ=1 for a public bucket",
    .list = needle__s3_list,
    .upload_open = needle__s3_upload_open,
    .read_versioning = needle__s3_read_versioning,
};
