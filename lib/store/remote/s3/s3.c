#include "store/remote/s3/s3.h"

#include "store/remote/s3/aws_keys.h"
#include "store/remote/s3/express.h"
#include "store/remote/s3/protocol.h"
#include "store/remote/s3/remote_signing.h"
#include "store/remote/s3/settings.h"

static bool reads_whole_object(const needle__api_call *call)
{
    const needle__read *range = call->transfer.range;
    if (call->method || call->of_bucket)
        return false;
    return !range || (call->match && range->offset == 0 && range->size == call->match->size);
}

/* Encryption is asked for by the request that creates an object. S3 refuses the headers on any other. */
static void apply_settings(const needle__api_call *call, needle__request *request)
{
    const needle__s3_settings *settings = &call->client->service->settings.s3;
    bool creates = call->upload_mark || (strcmp(request->method, "PUT") == 0 && !call->query);
    request->ca_file = settings->ca_file;
    if (settings->requester_pays && call->is_signed)
        needle__request_header(request, "x-amz-request-payer", "requester");
    if (creates && settings->sse[0])
        needle__request_header(request, "x-amz-server-side-encryption", settings->sse);
    if (creates && settings->sse_kms_key_id[0])
        needle__request_header(request, "x-amz-server-side-encryption-aws-kms-key-id",
                               settings->sse_kms_key_id);
}

static needle_status prepare(const needle__api_call *call, needle__request *request, needle_error *err)
{
    NEEDLE__TRY(needle__s3_start_request(call, "x-amz-meta-needle-upload", request, err));
    needle__api_call_add_etag_condition(call, request);
    apply_settings(call, request);
    if (reads_whole_object(call))
        needle__request_header(request, "x-amz-checksum-mode", "ENABLED");
    if (call->grant.remote_signing)
        return needle__s3_sign_remotely(call, request, err);
    if (call->is_signed && needle__s3_is_directory_bucket(call->transfer.uri))
        return needle__s3_express_sign(call, request, err);
    if (call->is_signed)
        needle__s3_sign_request(call, &call->client->keys.secrets, &needle__sigv4_aws, "s3", request);
    return NEEDLE_OK;
}

static needle_status load_settings(const needle_service_options *options, needle__service_settings *out,
                                   needle_error *err)
{
    return needle__s3_settings_load(&needle__s3_service, options, out, err);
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
    .find_region = needle__s3_find_region,
    .list = needle__s3_list,
    .upload_open = needle__s3_upload_open,
    .read_versioning = needle__s3_read_versioning,
};
