#include "store/handle.h"

#include "base/env.h"
#include "base/memory.h"
#include "base/options.h"
#include "store/backend.h"
#include "store/cache/disk_cache.h"

enum { RECHECK_SECONDS = 600 };

static const needle__backend *const BACKENDS[] = {&needle__local_backend, &needle__remote_backend};

bool needle__store_own_text(needle__arena *arena, const char **text)
{
    bool given = *text && **text;
    *text = given ? needle__arena_text(arena, *text) : NULL;
    return !given || *text;
}

static needle_status copy_service(needle_store *store, needle__service_kind kind,
                                  const needle_service_options *theirs, needle_error *err)
{
    needle_service_options *ours = &store->services[kind];
    NEEDLE__TRY(NEEDLE__OPTIONS(ours, theirs, err));
    const char **texts[] = {&ours->endpoint,      &ours->region, &ours->access_key,    &ours->secret_key,
                            &ours->session_token, &ours->sse,    &ours->sse_kms_key_id};
    for (size_t i = 0; i < NEEDLE__COUNT(texts); i++) {
        if (!needle__store_own_text(&store->arena, texts[i]))
            return needle__no_memory(err);
    }
    if (ours->addressing > NEEDLE_ADDRESSING_VIRTUAL)
        return needle__fail(err, NEEDLE_EINVAL, "addressing is %u, which is no needle_addressing",
                            ours->addressing);
    if (!ours->access_key != !ours->secret_key)
        return needle__fail(err, NEEDLE_EINVAL, "give both access_key and secret_key, or neither");
    return NEEDLE_OK;
}

static needle_status copy_azure(needle_store *store, const needle_azure_options *theirs, needle_error *err)
{
    needle_azure_options *ours = &store->azure;
    NEEDLE__TRY(NEEDLE__OPTIONS(ours, theirs, err));
    const char **texts[] = {&ours->connection_string, &ours->account,      &ours->account_key,
                            &ours->sas_token,         &ours->endpoint,     &ours->tenant_id,
                            &ours->client_id,         &ours->client_secret};
    for (size_t i = 0; i < NEEDLE__COUNT(texts); i++) {
        if (!needle__store_own_text(&store->arena, texts[i]))
            return needle__no_memory(err);
    }
    if (ours->connection_string && (ours->account || ours->account_key || ours->sas_token || ours->endpoint))
        return needle__fail(err, NEEDLE_EINVAL,
                            "give connection_string without account, account_key, sas_token and endpoint");
    if (!!ours->account_key + !!ours->sas_token + !!ours->client_secret + !!ours->credentials > 1)
        return needle__fail(err, NEEDLE_EINVAL,
                            "give only one of account_key, sas_token, client_secret and credentials");
    store->services[NEEDLE__SERVICE_AZURE] =
        (needle_service_options){.credentials = ours->credentials,
                                 .credentials_context = ours->credentials_context,
                                 .anonymous = ours->anonymous != 0};
    return NEEDLE_OK;
}

static needle_status copy_options(needle_store *store, const needle_store_options *theirs, needle_error *err)
{
    needle_store_options *ours = &store->options;
    NEEDLE__TRY(NEEDLE__OPTIONS(ours, theirs, err));
    NEEDLE__TRY(copy_service(store, NEEDLE__SERVICE_S3, ours->s3, err));
    NEEDLE__TRY(copy_service(store, NEEDLE__SERVICE_GCS, ours->gcs, err));
    NEEDLE__TRY(copy_azure(store, ours->azure, err));
    ours->s3 = ours->gcs = NULL;
    ours->azure = NULL;
    if (!needle__store_own_text(&store->arena, &ours->ca_file) ||
        !needle__store_own_text(&store->arena, &ours->http_credentials_file) ||
        !needle__store_own_text(&store->arena, &ours->http_public_parameters) ||
        !needle__store_own_text(&store->arena, &ours->cache_dir))
        return needle__no_memory(err);
    if (!ours->cache_recheck_ms) {
        uint64_t seconds = RECHECK_SECONDS;
        NEEDLE__TRY(needle__env_number("NEEDLE_CACHE_RECHECK_SECS", 0, &seconds, err));
        ours->cache_recheck_ms = seconds * 1000;
    }
    if (ours->request_cost_bytes)
        return NEEDLE_OK;
    uint64_t kilobytes = NEEDLE__REMOTE_REQUEST_COST >> 10;
    NEEDLE__TRY(needle__env_number("NEEDLE_STORE_REQUEST_COST_KB", 0, &kilobytes, err));
    ours->request_cost_bytes = kilobytes << 10;
    return NEEDLE_OK;
}

needle_status needle_store_open(const needle_store_options *opts, needle_store **out, needle_error *err)
{
    NEEDLE__REQUIRE(out, err);
    *out = NULL;
    needle_store *store = needle__calloc(1, sizeof *store);
    if (!store)
        return needle__no_memory(err);
    atomic_init(&store->references, 1);
    needle_status st = copy_options(store, opts, err);
    if (st == NEEDLE_OK)
        *out = store;
    else
        needle_store_close(store);
    return st;
}

void needle_store_close(needle_store *store)
{
    while (store && atomic_fetch_sub(&store->references, 1) == 1) {
        needle_store *base = store->base;
        for (size_t i = 0; i < NEEDLE__COUNT(BACKENDS); i++) {
            if (BACKENDS[i]->close)
                BACKENDS[i]->close(store);
        }
        needle__disk_cache_free(store->disk_cache);
        needle__arena_release(&store->arena);
        free(store);
        store = base;
    }
}

uint64_t needle__store_recheck_ms(const needle_store *store)
{
    while (store->base)
        store = store->base;
    return store->options.cache_recheck_ms;
}

needle_status needle__store_use(needle_store *given, needle_store **out, needle_error *err)
{
    if (!given)
        return needle_store_open(NULL, out, err);
    atomic_fetch_add(&given->references, 1);
    *out = given;
    return NEEDLE_OK;
}

bool needle__store_is_derived(const needle_store *store)
{
    return store->base != NULL;
}
