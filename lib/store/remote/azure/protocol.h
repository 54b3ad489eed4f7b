/* The parts of the Blob service's REST protocol, which are members of a needle__service.
 *
 * In a client's keys, `access_key` is the name of an account and `secret_key` its key. The bearer token is
 * either a token of Entra ID or a shared access signature (SAS). */
#ifndef NEEDLE_STORE_REMOTE_AZURE_PROTOCOL_H
#define NEEDLE_STORE_REMOTE_AZURE_PROTOCOL_H

#include "store/remote/client/api_call.h"

/* The query of the one call that is about an account, and not about a container. */
#define NEEDLE__AZURE_PROPERTIES_QUERY "comp=properties&restype=service"

static inline const char *needle__azure_token(const needle__api_call *call)
{
    return call->client->keys.secrets.bearer_token;
}

needle_status needle__azure_prepare(const needle__api_call *call, needle__request *request,
                                    needle_error *err);
needle_status needle__azure_explain(const needle__api_call *call, const needle__reply *reply,
                                    const char *said, needle_error *err);
needle_status needle__azure_list(needle_store *store, const char *uri, const char *after,
                                 needle__list_fn visit, void *context, const needle__control *control,
                                 needle_error *err);
needle_status needle__azure_upload_open(needle_store *store, const char *uri, needle__upload *out,
                                        needle_error *err);
needle_status needle__azure_read_versioning(needle__client *client, const char *uri,
                                            needle__bucket_policy *out, needle_error *err);
needle_status needle__azure_read_soft_delete(needle__client *client, const char *uri,
                                             needle__bucket_policy *out, needle_error *err);

#endif
