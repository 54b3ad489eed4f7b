/* Keeps the secrets of HTTP URLs out of what is stored. The public form of a URL lacks the user, the
 * password, and every query parameter that is not known to be harmless. A store adds the secrets again to
 * each request, from the URLs that it was given or from the user's credentials file. */
#ifndef NEEDLE_STORE_URL_SECRETS_H
#define NEEDLE_STORE_URL_SECRETS_H

#include "store/store.h"

/* Appends the public form of a normalized URI, which for any but an HTTP URL is the URI itself. If that
 * leaves something out, *withheld is set, and the store remembers it. */
needle_status needle__store_withhold_secrets(needle_store *store, const char *uri, needle__buf *out,
                                             bool *withheld, needle_error *err);

#endif
