#include "store/remote/azure/azure.h"

#include "store/remote/azure/account.h"
#include "store/remote/azure/identity.h"
#include "store/remote/azure/protocol.h"

static needle_status load_settings(const needle_service_options *options, needle__service_settings *out,
                                   needle_error *err)
{
    (void)err;
    *out = (needle__service_settings){.address.service = &needle__azure_service, .options = options};
    return NEEDLE_OK;
}

const needle__service needle__azure_service = {
    .schemes = {"abfss://", "az://"},
    .prepare = needle__azure_prepare,
    .has_buckets = true,
    .takes_bearer_token = true,
    .kind = NEEDLE__SERVICE_AZURE,
    .load_settings = load_settings,
    .load_particulars = needle__azure_account_load,
    .keys_for = needle__azure_account_keys,
    .find_keys = needle__azure_find_token,
    .no_keys_message =
        "no credentials found for this storage account (a key or SAS serves only its own); set "
        "AZURE_STORAGE_CONNECTION_STRING, or AZURE_TENANT_ID, AZURE_CLIENT_ID and "
        "AZURE_CLIENT_SECRET, or run `az login`, or set AZURE_STORAGE_ANON=1 for a public container",
    .explain = needle__azure_explain,
    .list = needle__azure_list,
    .upload_open = needle__azure_upload_open,
    .read_versioning = needle__azure_read_versioning,
    .read_soft_delete = needle__azure_read_soft_delete,
};
