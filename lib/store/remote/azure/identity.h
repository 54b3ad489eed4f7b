/* Gets a token for Azure Storage from Entra ID. It tries the identities in the order of
 * DefaultAzureCredential in Azure's SDKs: a service principal, a workload identity, a managed identity, and
 * the Azure CLI's user. */
#ifndef NEEDLE_STORE_REMOTE_AZURE_IDENTITY_H
#define NEEDLE_STORE_REMOTE_AZURE_IDENTITY_H

#include "store/remote/client/credentials.h"

/* The `find_keys` of a needle__service. */
needle_status needle__azure_find_token(const needle__key_search *search, needle__access_keys *out,
                                       needle_error *err);

#endif
