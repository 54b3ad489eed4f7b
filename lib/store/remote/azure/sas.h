/* A shared access signature (SAS) is a signed query string that is added to each request. */
#ifndef NEEDLE_STORE_REMOTE_AZURE_SAS_H
#define NEEDLE_STORE_REMOTE_AZURE_SAS_H

#include "base/buf.h"

bool needle__is_sas(const char *token);

/* Appends the query. A SAS may be given with its "?", as a whole URL, and with or without its escapes. */
void needle__sas_append(needle__buf *url, const char *sas);

/* Copies the time at which it expires, as it is written there; "" if it does not say. */
void needle__sas_expiry(const char *sas, char *out, size_t room);

#endif
