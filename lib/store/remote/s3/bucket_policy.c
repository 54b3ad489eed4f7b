/* Asking a bucket whether it keeps old versions of objects, with GetBucketVersioning. */
#include "store/remote/s3/protocol.h"
#include "store/remote/transport/xml.h"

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
    needle__api_call call = {.transfer.uri = uri, .query = "versioning=", .of_bucket = true};
    needle__bucket_setting setting = NEEDLE__SETTING_UNKNOWN;
    needle_status st = needle__client_get_document(client, &call, body, err);
    out->has_soft_delete |= call.service->read_soft_delete != NULL;
    NEEDLE__TRY(st);
    st = needle__xml_walk(needle__buf_bytes(body), read_versioning, &setting);
    if (st == NEEDLE_ENOMEM)
        return needle__no_memory(err);
    if (st != NEEDLE_OK || setting == NEEDLE__SETTING_UNKNOWN)
        return needle__fail(err, NEEDLE_EIO, "the store's reply is no versioning configuration");
    out->versioning = setting;
    return NEEDLE_OK;
}

needle_status needle__s3_read_versioning(needle__client *client, const char *uri, needle__bucket_policy *out,
                                         needle_error *err)
{
    if (needle__s3_is_directory_bucket(uri)) {
        out->versioning = NEEDLE__SETTING_OFF; /* it has no versions, and refuses the question */
        return NEEDLE_OK;
    }
    needle__buf body = {0};
    needle_status st = ask_versioning(client, uri, &body, out, err);
    needle__buf_release(&body);
    return st;
}
