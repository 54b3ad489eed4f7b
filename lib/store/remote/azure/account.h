/* The storage account that a store's options or the environment name. az:// URIs lie in it, and its key, SAS
 * and endpoint serve no other account. */
#ifndef NEEDLE_STORE_REMOTE_AZURE_ACCOUNT_H
#define NEEDLE_STORE_REMOTE_AZURE_ACCOUNT_H

#include "store/azure_uri.h"
#include "store/remote/client/credentials.h"

#define NEEDLE__AZURE_NO_ACCOUNT                                                                           \
    "no storage account is named; set AZURE_STORAGE_CONNECTION_STRING or AZURE_STORAGE_ACCOUNT, or write " \
    "abfss://CONTAINER@ACCOUNT.dfs." NEEDLE__AZURE_PUBLIC_CLOUD

/* Each text is "" if it is not set. */
typedef struct {
    const needle_azure_options *options;
    char name[64];
    char cloud[128];
    char endpoint[512]; /* of its Blob service */
    char key[256];
    char sas[4096];
    const char *origin; /* of the key or the SAS, for messages */
} needle__azure_account;

/* Whether a URI lies in the account. */
bool needle__azure_account_holds(const needle__azure_account *account, const needle__azure_uri *uri);

/* These are members of a needle__service. The settings' `particulars` are a needle__azure_account. */
needle_status needle__azure_account_load(const needle_store *store, needle__arena *arena,
                                         needle__service_settings *settings, needle_error *err);
needle_status needle__azure_account_keys(const needle__service_settings *settings, const char *uri,
                                         needle__access_keys *out, needle_error *err);

#endif
