#include "store/remote/gcs/gcs.h"

#include "base/json_load.h"
#include "base/memory.h"
#include "store/remote/gcs/default_credentials.h"
#include "store/remote/s3/aws_keys.h"
#include "store/remote/s3/protocol.h"
#include "store/remote/s3/s3.h"
#include "store/uri.h"

static const needle__sigv4_dialect DIALECT = {
    "GOOG4-HMAC-SHA256", "GOOG4", "goog4_request", "x-goog-date", "x-goog-content-sha256", NULL};

static needle_status prepare(const needle__api_call *call, needle__request *request, needle_error *err)
{
    NEEDLE__TRY(needle__s3_start_request(call, "x-goog-meta-needle-upload", request, err));
    if (call->if_absent)
        needle__request_header(request, "x-goog-if-generation-match", "0");
    else if (call->match && needle__tag_is_generation(call->match->tag))
        needle__request_header(request, "x-goog-if-generation-match", call->match->tag);
    else
        needle__api_call_add_etag_condition(call, request);

    const char *token = call->client->keys.secrets.bearer_token;
    if (call->is_signed && call->client->keys.quota_project[0])
        needle__request_header(request, "x-goog-user-project", call->client->keys.quota_project);
    if (call->is_signed && token[0])
        needle__buf_printf(&request->headers, "Authorization: Bearer %s%c", token, 0);
    else if (call->is_signed)
        needle__s3_sign_request(call, &call->client->keys.secrets, &DIALECT, "storage", request);
    return NEEDLE_OK;
}

needle_status needle__gcs_replaces_s3(bool *out, needle_error *err)
{
    char kind[32] = "";
    const char *given = needle__env("NEEDLE_OBJECT_STORE");
    if (!given)
        given = needle__env("RAP_OBJECT_STORE");
    NEEDLE__TRY(needle__setting_copy(kind, sizeof kind, given, "NEEDLE_OBJECT_STORE", err));
    *out = strcasecmp(kind, "gcs") == 0 || strcasecmp(kind, "gs") == 0;
    if (!*out && kind[0] && strcasecmp(kind, "s3") != 0 && strcasecmp(kind, "minio") != 0)
        return needle__fail(err, NEEDLE_EINVAL, "NEEDLE_OBJECT_STORE is \"%s\"; use s3 or gcs", kind);
    return NEEDLE_OK;
}

/* An HMAC key for GCS is often kept in the S3 variables, so keys are always looked for there too. */
static needle_status load_settings(const needle_service_options *options, needle__service_settings *out,
                                   needle_error *err)
{
    enum { OWN_FAMILIES = 2 };
    static const needle__variable_family families[] = {
        {"NEEDLE_GCS_", true}, {"RAP_GCS_", true}, {"NEEDLE_S3_", false}, {"RAP_S3_", false}};
    bool replaces_s3;
    NEEDLE__TRY(needle__gcs_replaces_s3(&replaces_s3, err));
    needle__settings_sources sources = {
        .service = &needle__gcs_service,
        .families = families,
        .family_count = replaces_s3 ? NEEDLE__COUNT(families) : OWN_FAMILIES,
        .key_family_count = NEEDLE__COUNT(families),
    };
    return needle__settings_service(options, &sources, out, err);
}

/* AWS's variables count only if they can hold a key for GCS, whose ids start with GOOG. A program that uses
 * both clouds has the keys of AWS there. */
static needle_status find_keys(const needle__key_search *search, needle__access_keys *out, needle_error *err)
{
    const char *access = needle__env("AWS_ACCESS_KEY_ID");
    const char *endpoint = search->settings->address.endpoint;
    bool has_other_endpoint = endpoint[0] && !strstr(endpoint, ".googleapis.com");
    bool is_for_gcs = access && (strstr(access, "GOOG") || has_other_endpoint);
    needle_status st = is_for_gcs ? needle__aws_keys_from_variables(out, err) : NEEDLE_ENOTFOUND;
    if (st == NEEDLE_ENOTFOUND)
        st = needle__google_token_from_file(search, out, err);
    if (st == NEEDLE_ENOTFOUND)
        st = needle__google_token_of_instance(search, out, err);
    return st;
}

/* A server such as MinIO may stand in for GCS. It refuses GCS's signatures with these words. */
static const needle__service *detect_other(const needle__service_address *address, const char *message)
{
    return address->endpoint[0] && strstr(message, "use AWS4-HMAC-SHA256") ? &needle__s3_service : NULL;
}

static needle_status parse_soft_delete(const needle__buf *body, needle__bucket_policy *out, needle_error *err)
{
    json_t *bucket;
    json_error_t problem;
    NEEDLE__TRY(needle__json_load((const char *)body->data, body->size, 0, &bucket, &problem, err));
    const json_t *policy = json_object_get(bucket, "softDeletePolicy");
    const json_t *duration = json_object_get(policy, "retentionDurationSeconds");
    const char *digits = json_string_value(duration);
    bool told = json_is_string(json_object_get(bucket, "name")) &&
                (!duration || (digits && needle__parse_count(&digits, &out->soft_delete_seconds)));
    json_decref(bucket);
    if (!told)
        return needle__fail(err, NEEDLE_EIO, "the store's reply does not describe a bucket");
    out->soft_delete = out->soft_delete_seconds > 0 ? NEEDLE__SETTING_ENABLED : NEEDLE__SETTING_OFF;
    return NEEDLE_OK;
}

/* GCS tells its soft delete policy only through buckets.get of its JSON API, which takes a token and no HMAC
 * key. The path /storage/v1/b/BUCKET is addressed as an object of a bucket called "storage" would be. */
static needle_status read_soft_delete(needle__client *client, const char *uri, needle__bucket_policy *out,
                                      needle_error *err)
{
    if (client->address.service != &needle__gcs_service || !client->keys.secrets.bearer_token[0] ||
        client->address.addressing == NEEDLE_ADDRESSING_VIRTUAL)
        return needle__fail(
            err, NEEDLE_EUNSUPPORTED,
            "GCS tells its soft delete policy only to a path-style request with an OAuth 2 token");
    int start = (int)needle__uri_bucket_start(uri), end = (int)needle__uri_bucket_end(uri);
    char *resource = needle__format("%.*sstorage/v1/b/%.*s", start, uri, end - start, uri + start);
    if (!resource)
        return needle__no_memory(err);
    needle__api_call call = {.transfer.uri = resource, .query = "fields=name%2CsoftDeletePolicy"};
    needle__buf body = {0};
    needle_status st = needle__client_get_document(client, &call, &body, err);
    if (st == NEEDLE_OK)
        st = parse_soft_delete(&body, out, err);
    needle__buf_release(&body);
    free(resource);
    return st;
}

const needle__service needle__gcs_service = {
    .schemes = {"gs://"},
    .prepare = prepare,
    .has_buckets = true,
    .has_generations = true,
    .limits_overwrites = true,
    .takes_bearer_token = true,
    .kind = NEEDLE__SERVICE_GCS,
    .global_host = "storage.googleapis.com",
    .default_region = "auto",
    .load_settings = load_settings,
    .find_keys = find_keys,
    .no_keys_message =
        "no credentials found; run gcloud auth application-default login, or set "
        "GOOGLE_APPLICATION_CREDENTIALS, NEEDLE_GCS_ACCESS_KEY and NEEDLE_GCS_SECRET_KEY to an HMAC "
        "key, or NEEDLE_GCS_ANON_READ=1 for a public bucket",
    .detect_other = detect_other,
    .list = needle__s3_list,
    .upload_open = needle__s3_upload_open,
    .read_versioning = needle__s3_read_versioning,
    .read_soft_delete = read_soft_delete,
};
