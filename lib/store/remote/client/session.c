#include "store/remote/client/session.h"

#include <jansson.h>

#include "base/memory.h"
#include "store/remote/transport/event_loop.h"

static void destroy(needle__session *session)
{
    for (size_t i = 0; i < NEEDLE__SERVICES; i++)
        needle__credential_provider_release(&session->services[i].provider);
    json_decref(session->urls.given);
    json_decref(session->urls.listed);
    needle__singleflight_release(&session->in_flight);
    pthread_mutex_destroy(&session->lock);
    needle__arena_release(&session->arena);
    free(session);
}

static needle_status open_disk_cache(needle_store *store, needle_error *err)
{
    needle__disk_cache *cache = needle__calloc(1, sizeof *cache), *none = NULL;
    if (!cache)
        return needle__no_memory(err);
    needle_status st = needle__settings_disk_cache(&store->options, &cache->folder, &cache->capacity, err);
    if (st == NEEDLE_OK && cache->folder)
        st = needle__disk_cache_prepare(cache, err);
    if (st != NEEDLE_OK || !atomic_compare_exchange_strong(&store->disk_cache, &none, cache))
        needle__disk_cache_free(cache);
    return st;
}

needle_status needle__store_disk_cache(needle_store *store, const needle__disk_cache **out, needle_error *err)
{
    *out = NULL;
    while (store->base)
        store = store->base;
    if (!store->disk_cache)
        NEEDLE__TRY(open_disk_cache(store, err));
    const needle__disk_cache *cache = store->disk_cache;
    *out = cache->folder ? cache : NULL;
    return NEEDLE_OK;
}

static needle_status create(needle_store *store, needle__session **out, needle_error *err)
{
    needle__session *session = needle__calloc(1, sizeof *session);
    if (!session)
        return needle__no_memory(err);
    session->store = store;
    pthread_mutex_init(&session->lock, NULL);
    needle__singleflight_init(&session->in_flight);
    for (size_t i = 0; i < NEEDLE__SERVICES; i++)
        needle__credential_provider_init(&session->services[i].provider);

    const needle__disk_cache *cache = NULL;
    needle_status st = needle__settings_limits(&store->options, &session->arena, &session->limits, err);
    bool hedges = !store->options.no_hedging;
    if (st == NEEDLE_OK && hedges)
        st = needle__env_flag("NEEDLE_STORE_HEDGING", &hedges, err);
    session->limits.hedging = hedges ? &session->hedging : NULL;
    if (st == NEEDLE_OK)
        st = needle__store_disk_cache(store, &cache, err);
    if (cache)
        session->disk_cache = *cache;
    if (st == NEEDLE_OK)
        st = needle__event_loops_join(err);
    if (st != NEEDLE_OK) {
        destroy(session);
        return st;
    }
    session->epoch = needle__fork_epoch();
    *out = session;
    return NEEDLE_OK;
}

needle_status needle__session_of(needle_store *store, needle__session **out, needle_error *err)
{
    while (store->base)
        store = store->base;
    needle__session *current = atomic_load(&store->session);
    if (!current || current->epoch != needle__fork_epoch()) {
        needle__session *fresh = NULL;
        NEEDLE__TRY(create(store, &fresh, err));
        fresh->inherited = current;
        if (atomic_compare_exchange_strong(&store->session, &current, fresh)) {
            current = fresh;
        } else {
            destroy(fresh);
            needle__event_loops_leave();
        }
    }
    *out = current;
    return NEEDLE_OK;
}

needle_status needle__session_service(needle__session *session, const needle__service *service,
                                      needle__service_state **out, needle_error *err)
{
    needle__service_state *state = *out = &session->services[service->kind];
    if (state->loaded)
        return NEEDLE_OK;
    NEEDLE__TRY(needle__service_load_settings(service, session->store, &state->settings, err));
    if (service->load_particulars)
        NEEDLE__TRY(service->load_particulars(session->store, &session->arena, &state->settings, err));
    state->loaded = true;
    return NEEDLE_OK;
}

void needle__session_close(needle__session *session)
{
    for (needle__session *inherited; session; session = inherited) {
        inherited = session->inherited;
        if (session->epoch == needle__fork_epoch())
            destroy(session);
        needle__event_loops_leave();
    }
}
