/* The side of store/url_secrets.h that makes requests. */
#ifndef NEEDLE_STORE_REMOTE_HTTP_URL_SECRETS_H
#define NEEDLE_STORE_REMOTE_HTTP_URL_SECRETS_H

#include "store/remote/client/session.h"

/* Appends `uri` together with any secrets that the session knows for it. */
needle_status needle__url_with_secrets(needle__session *session, const char *uri, needle__buf *out,
                                       needle_error *err);

#endif
