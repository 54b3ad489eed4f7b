/* S3 and GCS both answer GetBucketVersioning. GCS tells its soft delete policy only through buckets.get of
 * its JSON API, which takes a token and no HMAC key. */
#include "store/bucket.h"

#include "base/json_load.h"
#include "base/memory.h"
#include "store/remote/client/api_call.h"
#include "store/remote/transport/xml.h"
#include "store/uri.h"

enum { REPLY_LIMIT = 1 << 20 };

static needle_status accept_reply(needle__api_call *call, const needle__reply *reply,
                                  needle__bytes error_body, needle_error *err)
{
    return reply->status == 200 ? NEEDLE_OK : needle__api_call_refused(call, reply, error_body, err);
}

static void read_versioning(void *context, const char *path, const char *text)
{
    needle__bucket_setting *setting = context;
    if (strcmp(path, "VersioningConfiguration/Status") == 0 && strcmp(text, "Enabled") == 0)
        *setting = NEEDLE__SETTING_ENABLED;
    else if (strcmp(path, "VersioningConfiguration/Status") == 0 && strcmp(text, "Suspended") == 0)
        *setting = NEEDLE__SETTING_SUSPENDED;
    else if (strcmp(path, "VersioningConfiguration") == 0 && *setting == NEEDLE__SETTING_UNKNOWN)
        *setting = NEEDLE__SETTING_OFF;
}

static needle_status ask_versioning(needle__client *client, const char *uri, needle__buf *body,
                                    needle__bucket_policy *out, needle_error *err)
{
    needle__api_call call = {.transfer = {.uri = uri, .sink = body, .sink_limit = REPLY_LIMIT},
                             .query = "versioning=",
                             .of_bucket = true,
                             .accept = accept_reply};
    needle__bucket_setting setting = NEEDLE__SETTING_UNKNOWN;
    needle_status st = needle__client_call(client, &call, err);
    out->google |= call.google;
    NEEDLE__TRY(st);
    st = needle__xml_walk(needle__buf_bytes(body), read_versioning, &setting);
    if (st == NEEDLE_ENOMEM)
        return needle__no_memory(err);
    if (st != NEEDLE_OK || setting == NEEDLE__SETTING_UNKNOWN)
        return needle__fail(err, NEEDLE_EIO, "the store's reply is no versioning configuration");
    out->versioning = setting;
    return NEEDLE_OK;
}

static needle_status read_soft_delete(const needle__buf *body, needle__bucket_policy *out, needle_error *err)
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

/* The path /storage/v1/b/BUCKET is routed as an object of a bucket called "storage" would be. */
static needle_status ask_soft_delete(needle__client *client, const char *uri, needle__buf *body,
                                     needle__bucket_policy *out, needle_error *err)
{
    if (!client->address.google || !client->keys.secrets.bearer_token[0] ||
        client->address.addressing == NEEDLE_ADDRESSING_VIRTUAL)
        return needle__fail(
            err, NEEDLE_EUNSUPPORTED,
            "GCS tells its soft delete policy only to a path-style request with an OAuth 2 token");
    int size = (int)(needle__uri_bucket_end(uri) - NEEDLE__SCHEME_SIZE);
    char *resource = needle__format("%.*sstorage/v1/b/%.*s", (int)NEEDLE__SCHEME_SIZE, uri, size,
                                    uri + NEEDLE__SCHEME_SIZE);
    needle__api_call call = {.transfer = {.uri = resource, .sink = body, .sink_limit = REPLY_LIMIT},
                             .query = "fields=name%2CsoftDeletePolicy",
                             .accept = accept_reply};
    body->size = 0;
    needle_status st = resource ? needle__client_call(client, &call, err) : needle__no_memory(err);
    free(resource);
    return st == NEEDLE_OK ? read_soft_delete(body, out, err) : st;
}

needle_status needle__bucket_policy_read(needle_store *store, const char *uri, needle__bucket_policy *out,
                                         const needle__control *control, needle_error *err)
{
    needle__client client;
    needle__buf body = {0};
    *out = (needle__bucket_policy){.google = uri[0] == 'g'};
    needle_status st = needle__client_open(&client, store, control, &out->refusal);
    if (st == NEEDLE_OK)
        st = ask_versioning(&client, uri, &body, out, &out->refusal);
    if (st == NEEDLE_OK && out->google)
        st = ask_soft_delete(&client, uri, &body, out, &out->refusal);
    needle__client_close(&client);
    needle__buf_release(&body);
    return st == NEEDLE_ENOMEM ? needle__no_memory(err) : NEEDLE_OK;
}
