/* Signs a request with an account's key, as Azure's "Authorize with Shared Key" describes. */
#ifndef NEEDLE_STORE_REMOTE_AZURE_SHARED_KEY_H
#define NEEDLE_STORE_REMOTE_AZURE_SHARED_KEY_H

#include "store/remote/transport/transfer.h"

/* The request has all its other headers, named in lower case. Those that start with x-ms-, and the parameters
 * of its query, are in the order of their names. `text` is scratch space. NEEDLE_EINVAL, with no message,
 * means that the key is not base64. */
needle_status needle__shared_key_sign(const char *account, const char *key, needle__request *request,
                                      needle__buf *text);

#endif
