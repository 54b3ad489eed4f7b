/* Implements derived stores, which have settings and credentials of their own for some URIs
 * (store/http.h). */
#include <stdio.h>
#include <time.h>

#include "base/memory.h"
#include "base/system.h"
#include "store/azure_uri.h"
#include "store/remote/client/session.h"
#include "store/remote/transport/event_loop.h"
#include "store/uri.h"

enum { SHORTEST_PAUSE_MS = 1000, RETRY_PAUSE_MS = 10000, WAIT_NS = 2000000 };

/* A prefix that is no whole URI covers nothing, and stays as it is. */
static bool respell_azure_prefix(needle__arena *arena, const char **prefix)
{
    char *uri;
    needle_status st = needle__azure_uri_normalize(*prefix, &uri, NULL);
    if (st != NEEDLE_OK)
        return st != NEEDLE_ENOMEM;
    size_t size = strlen(uri);
    char *copy = needle__arena_alloc(arena, size + 2, 1);
    bool is_folder = (*prefix)[strlen(*prefix) - 1] == '/' || !needle__uri_key(uri)[0];
    if (copy)
        snprintf(copy, size + 2, "%s%s", uri, is_folder ? "/" : "");
    free(uri);
    *prefix = copy;
    return copy != NULL;
}

static bool copy_prefix(needle__arena *arena, const char **prefix)
{
    const char *given = *prefix ? *prefix : "";
    char *copy = needle__arena_text(arena, given);
    if (copy && (strncmp(copy, "s3a:", 4) == 0 || strncmp(copy, "s3n:", 4) == 0))
        memmove(copy + 2, copy + 3, strlen(copy + 2));
    else if (copy && strncmp(copy, "gcs:", 4) == 0)
        memmove(copy + 1, copy + 2, strlen(copy + 1));
    *prefix = copy;
    if (copy && needle__uri_is_azure(copy) && strstr(copy, "://"))
        return respell_azure_prefix(arena, prefix);
    return copy != NULL;
}

static needle__store_grant *copy_grants(needle__arena *arena, const needle__store_grant *grants, size_t count)
{
    needle__store_grant *copies = needle__arena_alloc(arena, count + 1, sizeof *copies);
    bool ok = copies != NULL;
    for (size_t i = 0; i < count && ok; i++) {
        needle__store_grant *g = &copies[i];
        *g = grants[i];
        const char **texts[] = {&g->endpoint,   &g->region,        &g->access_key,
                                &g->secret_key, &g->session_token, &g->bearer_token};
        ok = copy_prefix(arena, &g->prefix);
        for (size_t t = 0; t < NEEDLE__COUNT(texts) && ok; t++)
            ok = needle__store_own_text(arena, texts[t]);
    }
    return ok ? copies : NULL;
}

needle_status needle__store_derive(needle_store *base, const needle__grant_issuer *issuer, needle_store **out,
                                   needle_error *err)
{
    needle_store *store;
    *out = NULL;
    NEEDLE__TRY(needle_store_open(NULL, &store, err));
    needle_status st = needle__store_use(base, &store->base, err);
    if (st != NEEDLE_OK) {
        needle_store_close(store);
        return st;
    }
    if (issuer)
        store->issuer = *issuer;
    *out = store;
    return NEEDLE_OK;
}

/* Grants are renewed when half of their life has passed. */
static void schedule_renewal(needle_store *derived)
{
    int64_t first_ms = 0, now = needle__wall_ms();
    for (size_t i = 0; i < derived->grant_count; i++) {
        int64_t expires_ms = derived->grants[i].expires_ms;
        if (expires_ms && (!first_ms || expires_ms < first_ms))
            first_ms = expires_ms;
    }
    derived->expires_ms = first_ms;
    derived->renew_ms = first_ms ? now + NEEDLE__MAX((first_ms - now) / 2, SHORTEST_PAUSE_MS) : 0;
}

needle_status needle__store_regrant(needle_store *derived, const needle__store_grant *grants, size_t count,
                                    needle_error *err)
{
    needle__session *session;
    if (!derived->base)
        return needle__fail(err, NEEDLE_EINVAL, "only a derived store takes grants");
    NEEDLE__TRY(needle__session_of(derived, &session, err));
    needle__arena arena = {0};
    needle__store_grant *copies = copy_grants(&arena, grants, count);
    if (copies) {
        pthread_mutex_lock(&session->lock);
        needle__arena old = derived->arena;
        derived->arena = arena;
        derived->grants = copies;
        derived->grant_count = count;
        derived->grant_version++;
        schedule_renewal(derived);
        pthread_mutex_unlock(&session->lock);
        arena = old;
    }
    needle__arena_release(&arena);
    return copies ? NEEDLE_OK : needle__no_memory(err);
}

/* A URI has no trailing slash, so the prefix "s3://bucket/table/" must also cover "s3://bucket/table". The
 * prefix "s3://bucket" does not cover the bucket "bucket-2". */
static bool covers(const char *prefix, const char *uri)
{
    size_t size = strlen(prefix);
    if (strncmp(uri, prefix, size) != 0)
        return prefix[size - 1] == '/' && strlen(uri) == size - 1 && strncmp(uri, prefix, size - 1) == 0;
    const char *bucket = strstr(prefix, "://");
    bool names_bucket = bucket && bucket[strlen("://")];
    return !names_bucket || size >= needle__uri_bucket_end(uri);
}

needle_status needle__grants_apply(needle_store *store, const char *uri, needle__service_address *address,
                                   needle__access_keys *keys, needle__grant_in_use *use, needle_error *err)
{
    if (!store->base)
        return NEEDLE_OK;
    NEEDLE__TRY(needle__grants_apply(store->base, uri, address, keys, use, err));
    const needle__store_grant *best = NULL;
    for (size_t i = 0; i < store->grant_count; i++) {
        const needle__store_grant *g = &store->grants[i];
        if (covers(g->prefix, uri) && (!best || strlen(g->prefix) >= strlen(best->prefix)))
            best = g;
    }
    if (!best)
        return NEEDLE_OK;
    if (best->addressing != NEEDLE_ADDRESSING_AUTO)
        address->addressing = best->addressing;
    NEEDLE__TRY(needle__service_address_set_endpoint(address, best->endpoint, -1, err));
    NEEDLE__TRY(needle__service_address_set_region(address, best->region, err));
    if (!best->remote_signing && !best->access_key &&
        !(best->bearer_token && address->service->takes_bearer_token))
        return NEEDLE_OK;
    *use = (needle__grant_in_use){store, store->grant_version, best->remote_signing};
    keys->version = 0;
    snprintf(keys->origin, sizeof keys->origin, "the catalog");
    if (best->remote_signing)
        return NEEDLE_OK;
    return needle__access_keys_set(keys, best->access_key, best->secret_key, best->session_token,
                                   best->bearer_token, err);
}

/* A claim that the parent of a fork left behind is void. */
static bool claim_renewal(needle_store *derived)
{
    unsigned ours = needle__fork_epoch() + 1;
    return atomic_exchange(&derived->renewing, ours) != ours;
}

needle_status needle__grants_renew(const needle__grant_in_use *use, bool expired,
                                   const needle__control *control, needle_error *err)
{
    needle_store *derived = use->store;
    while (!claim_renewal(derived)) {
        if (!expired)
            return NEEDLE_OK;
        NEEDLE__TRY(needle__control_check(control, err));
        nanosleep(&(struct timespec){.tv_nsec = WAIT_NS}, NULL);
    }
    needle_status st = NEEDLE_OK;
    if (derived->grant_version == use->version)
        st = derived->issuer.renew(derived->issuer.context, derived, control, err);
    if (st != NEEDLE_OK && !expired)
        derived->renew_ms = NEEDLE__MIN(needle__wall_ms() + RETRY_PAUSE_MS, derived->expires_ms);
    derived->renewing = 0;
    if (st == NEEDLE_OK || !expired)
        return NEEDLE_OK;
    /* The object is not at fault, and the issuer's request has had its retries. */
    bool stopped = st == NEEDLE_ECANCELLED || st == NEEDLE_ETIMEOUT || st == NEEDLE_ENOMEM;
    return needle__error_prefix(err, stopped ? st : NEEDLE_ESTOREACCESS,
                                "the credentials from the catalog have expired, and it gave no new ones");
}
