/* The URIs of Azure's Blob Storage and ADLS Gen2. Tools spell one blob in many ways, which come down to two:
 *
 *     abfss://CONTAINER@ACCOUNT.dfs.CLOUD/KEY    where CLOUD is such as core.windows.net
 *     az://CONTAINER/KEY                         in the account that the settings name */
#ifndef NEEDLE_STORE_AZURE_URI_H
#define NEEDLE_STORE_AZURE_URI_H

#include "base/buf.h"

#define NEEDLE__AZURE_PUBLIC_CLOUD "core.windows.net"

/* The parts of a host such as ACCOUNT.blob.CLOUD or ACCOUNT.privatelink.dfs.CLOUD, in lower case. */
typedef struct {
    char account[64];
    char before[128]; /* all that stands before ".blob." or ".dfs." */
    char cloud[128];
} needle__azure_host;

/* False if the text is not such a host. */
bool needle__azure_host_parse(const char *text, size_t size, needle__azure_host *out);

typedef struct {
    char container[128];
    needle__azure_host host; /* empty for az:// */
    const char *key;         /* borrows from the URI */
} needle__azure_uri;

/* Whether a URI, or a scheme alone, has one of the schemes that tools use for Azure. */
bool needle__uri_is_azure(const char *text);

/* Takes any spelling. The error does not show the URI. */
needle_status needle__azure_uri_parse(const char *text, needle__azure_uri *out, needle_error *err);

/* Gives the normalized spelling, which the caller frees. */
needle_status needle__azure_uri_normalize(const char *text, char **out, needle_error *err);

#endif
