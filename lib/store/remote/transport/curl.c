#include "store/remote/transport/curl.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <string.h>

enum { OLDEST_VERSION = 0x073d00 }; /* 7.61 */

needle__curl_api needle__curl;

static needle_error outcome;

static bool bind_function(void *library, const char *name, void *slot)
{
    void *function = dlsym(library, name);
    memcpy(slot, &function, sizeof function);
    return function != NULL;
}

/* The library stays loaded and initialised for good: other code in the process may share it. */
static void load(void)
{
    void *library = dlopen("libcurl.so.4", RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        library = dlopen("libcurl-gnutls.so.4", RTLD_LAZY | RTLD_LOCAL);
    bool bound = library != NULL;
#define BIND(name) bound = bound && bind_function(library, "curl_" #name, &needle__curl.name);
    NEEDLE__CURL_FUNCTIONS(BIND)
#undef BIND
    needle__curl.version = bound ? needle__curl.version_info(CURLVERSION_FIRST)->version_num : 0;
    if (needle__curl.version < OLDEST_VERSION)
        needle__error_set(&outcome, NEEDLE_EUNSUPPORTED,
                          "remote stores need libcurl.so.4, version 7.61 or later; install libcurl4");
    else if (needle__curl.global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        needle__error_set(&outcome, NEEDLE_EIO, "libcurl could not start");
}

needle_status needle__curl_load(needle_error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (outcome.status != NEEDLE_OK && err)
        *err = outcome;
    return outcome.status;
}
