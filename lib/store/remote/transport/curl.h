/* Loads libcurl at the first remote request. It is not linked, because it brings some thirty libraries
 * with it, and loading those takes longer than a local lookup. */
#ifndef NEEDLE_STORE_REMOTE_TRANSPORT_CURL_H
#define NEEDLE_STORE_REMOTE_TRANSPORT_CURL_H

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>

#include "base/error.h"

/* clang-format off */
#define NEEDLE__CURL_FUNCTIONS(X) \
    X(global_init) X(version_info) X(getdate) \
    X(easy_init) X(easy_cleanup) X(easy_setopt) X(easy_getinfo) X(easy_strerror) \
    X(multi_init) X(multi_cleanup) X(multi_setopt) X(multi_add_handle) X(multi_remove_handle) \
    X(multi_socket_action) X(multi_info_read)
/* clang-format on */

typedef struct {
#define NEEDLE__CURL_MEMBER(name) __typeof__(curl_##name) *(name);
    NEEDLE__CURL_FUNCTIONS(NEEDLE__CURL_MEMBER)
#undef NEEDLE__CURL_MEMBER
    unsigned version; /* as LIBCURL_VERSION_NUM */
} needle__curl_api;

/* Filled once needle__curl_load() has succeeded. */
extern needle__curl_api needle__curl;

needle_status needle__curl_load(needle_error *err);

#endif
