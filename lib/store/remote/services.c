/* The list of remote services, and the choice among them. */
#include "base/memory.h"
#include "store/remote/azure/azure.h"
#include "store/remote/gcs/gcs.h"
#include "store/remote/http/http.h"
#include "store/remote/s3/s3.h"

static const needle__service *const SERVICES[] = {&needle__s3_service, &needle__gcs_service,
                                                  &needle__azure_service, &needle__http_service};

const needle__service *needle__service_of(const char *uri)
{
    for (size_t i = 0; i < NEEDLE__COUNT(SERVICES); i++) {
        for (size_t s = 0; s < NEEDLE__COUNT(SERVICES[i]->schemes); s++) {
            const char *scheme = SERVICES[i]->schemes[s];
            if (scheme && strncmp(uri, scheme, strlen(scheme)) == 0)
                return SERVICES[i];
        }
    }
    return &needle__s3_service; /* only a damaged index holds another scheme */
}

const needle__service *needle__service_at(const char *host)
{
    for (size_t i = 0; i < NEEDLE__COUNT(SERVICES); i++) {
        if (SERVICES[i]->global_host && strcasecmp(host, SERVICES[i]->global_host) == 0)
            return SERVICES[i];
    }
    return NULL;
}

needle_status needle__service_load_settings(const needle__service *service, const needle_store *store,
                                            needle__service_settings *out, needle_error *err)
{
    const needle_service_options *options = &store->services[service->kind];
    bool means_gcs = false;
    if (service == &needle__s3_service)
        NEEDLE__TRY(needle__gcs_replaces_s3(&means_gcs, err));
    if (means_gcs)
        service = &needle__gcs_service;
    return service->load_settings(options, out, err);
}
