/* Asks an account for how long it keeps deleted blobs, with Get Blob Service Properties. */
#include "store/remote/azure/protocol.h"
#include "store/remote/transport/xml.h"

enum { SECONDS_A_DAY = 86400, MOST_DAYS = 1000000 };

static needle_status parse_policy(needle__bytes body, needle__bucket_policy *out, needle_error *err)
{
    char enabled[8], days[16];
    const needle__xml_field fields[] = {
        {"StorageServiceProperties/DeleteRetentionPolicy/Enabled", enabled, sizeof enabled},
        {"StorageServiceProperties/DeleteRetentionPolicy/Days", days, sizeof days}};
    needle_status st = needle__xml_pick(body, fields, 2);
    if (st == NEEDLE_ENOMEM)
        return needle__no_memory(err);
    const char *digits = days;
    uint64_t count;
    if (st == NEEDLE_OK && strcmp(enabled, "false") == 0) {
        out->soft_delete = NEEDLE__SETTING_OFF;
    } else if (st == NEEDLE_OK && needle__parse_count(&digits, &count) && count <= MOST_DAYS) {
        out->soft_delete = NEEDLE__SETTING_ENABLED;
        out->soft_delete_seconds = count * SECONDS_A_DAY;
    } else {
        return needle__fail(err, NEEDLE_EIO, "the account's properties do not mention soft deletion");
    }
    return NEEDLE_OK;
}

needle_status needle__azure_read_soft_delete(needle__client *client, const char *uri,
                                             needle__bucket_policy *out, needle_error *err)
{
    needle__api_call call = {.transfer.uri = uri, .query = NEEDLE__AZURE_PROPERTIES_QUERY, .of_bucket = true};
    needle__buf body = {0};
    needle_status st = needle__client_get_document(client, &call, &body, err);
    if (st == NEEDLE_OK)
        st = parse_policy(needle__buf_bytes(&body), out, err);
    else if (st == NEEDLE_ESTOREACCESS)
        st = needle__fail(
            err, st,
            "the credentials from %s may not read the account's properties, which takes its key, an "
            "account SAS or the permission blobServices/read",
            client->keys.origin);
    needle__buf_release(&body);
    return st;
}
