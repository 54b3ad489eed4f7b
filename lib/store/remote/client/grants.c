/* Implements derived stores, which have settings and credentials of their own for some URIs
 * (store/http.h). */
#include <stdio.h>

#include "base/memory.h"
#include "store/remote/client/session.h"

static bool copy_prefix(needle__arena *arena, const char **prefix)
{
    const char *given = *prefix ? *prefix : "";
    char *copy = needle__arena_text(arena, given);
    if (copy && (strncmp(copy, "s3a:", 4) == 0 || strncmp(copy, "s3n:", 4) == 0))
        memmove(copy + 2, copy + 3, strlen(copy + 2));
    else if (copy && strncmp(copy, "gcs:", 4) == 0)
        memmove(copy + 1, copy + 2, strlen(copy + 1));
    *prefix = copy;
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

needle_status needle__store_derive(needle_store *base, const needle__store_grant *grants, size_t count,
                                   needle_store **out, needle_error *err)
{
    needle_store *store;
    *out = NULL;
    NEEDLE__TRY(needle_store_open(NULL, &store, err));
    store->grants = copy_grants(&store->arena, grants, count);
    store->grant_count = count;
    needle_status st = store->grants ? needle__store_use(base, &store->base, err) : needle__no_memory(err);
    if (st == NEEDLE_OK)
        *out = store;
    else
        needle_store_close(store);
    return st;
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
        pthread_mutex_unlock(&session->lock);
        arena = old;
    }
    needle__arena_release(&arena);
    return copies ? NEEDLE_OK : needle__no_memory(err);
}

/* A URI has no trailing slash, so the prefix "s3://bucket/table/" must also cover "s3://bucket/table". */
static bool covers(const char *prefix, const char *uri)
{
    size_t size = strlen(prefix);
    return strncmp(uri, prefix, size) == 0 ||
           (prefix[size - 1] == '/' && strlen(uri) == size - 1 && strncmp(uri, prefix, size - 1) == 0);
}

needle_status needle__grants_apply(const needle_store *store, const char *uri,
                                   needle__service_address *address, needle__access_keys *keys,
                                   bool *has_keys, needle_error *err)
{
    if (!store->base)
        return NEEDLE_OK;
    NEEDLE__TRY(needle__grants_apply(store->base, uri, address, keys, has_keys, err));
    const needle__store_grant *best = NULL;
    for (const needle__store_grant *g = store->grants; g < store->grants + store->grant_count; g++) {
        if (covers(g->prefix, uri) && (!best || strlen(g->prefix) >= strlen(best->prefix)))
            best = g;
    }
    if (!best)
        return NEEDLE_OK;
    if (best->addressing != NEEDLE_ADDRESSING_AUTO)
        address->addressing = best->addressing;
    NEEDLE__TRY(needle__service_address_set_endpoint(address, best->endpoint, -1, err));
    NEEDLE__TRY(needle__service_address_set_region(address, best->region, err));
    if (!best->access_key && !(best->bearer_token && address->service->takes_bearer_token))
        return NEEDLE_OK;
    *has_keys = true;
    keys->version = 0;
    snprintf(keys->origin, sizeof keys->origin, "the catalog");
    return needle__access_keys_set(keys, best->access_key, best->secret_key, best->session_token,
                                   best->bearer_token, err);
}
