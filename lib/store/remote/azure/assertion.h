/* Makes the JWT with which a service principal shows Entra ID that it holds the key of its certificate. */
#ifndef NEEDLE_STORE_REMOTE_AZURE_ASSERTION_H
#define NEEDLE_STORE_REMOTE_AZURE_ASSERTION_H

#include "base/buf.h"

/* Appends the JWT. The file at `path` holds the certificate and its private key, in PEM form. */
needle_status needle__azure_assertion(const char *path, const char *client_id, const char *token_url,
                                      needle__buf *out, needle_error *err);

#endif
