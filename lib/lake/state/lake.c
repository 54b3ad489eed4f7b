#include "lake/state/lake.h"

#include "base/memory.h"
#include "base/options.h"
#include "base/system.h"
#include "catalog/change_feed.h"
#include "catalog/owner_marker.h"
#include "lake/state/sidecar_pool.h"
#include "lake/state/state.h"

enum { DEFAULT_CACHE_BYTES = 64 << 20, LONGEST_STALENESS_MS = 86400000 };

static needle_status open_lake(needle_lake *lake, const char *location, const needle_lake_options *opts,
                               needle_error *err)
{
    needle_lake_options o;
    NEEDLE__TRY(NEEDLE__OPTIONS(&o, opts, err));
    if (!location || !*location)
        return needle__fail(err, NEEDLE_EINVAL, "no lake was named");
    NEEDLE__TRY(needle__flags_check(o.flags, NEEDLE_LAKE_NO_CACHE, err));
    lake->max_staleness_ns = NEEDLE__MIN(o.max_staleness_ms, LONGEST_STALENESS_MS) * 1000000;
    NEEDLE__TRY(needle__store_use(o.store, &lake->store, err));
    NEEDLE__TRY(needle__catalog_open(location, lake->store, &lake->catalog, err));
    if (!(o.flags & NEEDLE_LAKE_NO_CACHE))
        NEEDLE__TRY(
            needle__cache_open(o.cache_bytes ? o.cache_bytes : DEFAULT_CACHE_BYTES, &lake->cache, err));
    lake->state = needle__lake_state_new();
    lake->sidecars = needle__sidecar_pool_new(!needle__uri_is_local(needle__catalog_store(lake->catalog)));
    return lake->state && lake->sidecars ? NEEDLE_OK : needle__no_memory(err);
}

needle_status needle_lake_open(const char *location, const needle_lake_options *opts, needle_lake **out,
                               needle_error *err)
{
    NEEDLE__REQUIRE(out, err);
    needle_lake *lake = needle__calloc(1, sizeof *lake);
    *out = NULL;
    if (!lake)
        return needle__no_memory(err);
    atomic_init(&lake->references, 1);
    needle_status st = open_lake(lake, location, opts, err);
    if (st == NEEDLE_OK)
        *out = lake;
    else
        needle_lake_close(lake);
    return st;
}

needle_lake *needle__lake_retain(needle_lake *lake)
{
    atomic_fetch_add_explicit(&lake->references, 1, memory_order_relaxed);
    return lake;
}

void needle_lake_close(needle_lake *lake)
{
    if (!lake || atomic_fetch_sub(&lake->references, 1) != 1)
        return;
    needle__lake_state_free(lake->state);
    if (!lake->origin) {
        needle__sidecar_pool_free(lake->sidecars);
        needle__cache_close(lake->cache);
        needle__catalog_close(lake->catalog);
        needle_store_close(lake->store);
    }
    needle_lake_close(lake->origin);
    free(lake);
}

char *needle__lake_uri(const needle_lake *lake, const char *part_name, needle__part_object object)
{
    return needle__format("%s/%s.%s", needle__catalog_store(lake->catalog), part_name,
                          object == NEEDLE__PART_DATA ? "parquet" : "needle");
}

needle__cache_owner needle__lake_cache_owner(needle_lake *lake, uint64_t seq)
{
    while (lake->origin)
        lake = lake->origin;
    return (needle__cache_owner){needle__catalog_store(lake->catalog), seq, &lake->purged_seq};
}

void needle__lake_purge_parts(needle_lake *lake, uint64_t seq, const char *const *names, size_t count)
{
    if (count == 0)
        return;
    lake->purged_seq = seq;
    uint64_t *objects = needle__calloc(count, sizeof *objects);
    bool named = objects != NULL;
    for (size_t i = 0; i < count; i++) {
        for (int object = NEEDLE__PART_DATA; object <= NEEDLE__PART_SIDECAR; object++) {
            char *uri = needle__lake_uri(lake, names[i], (needle__part_object)object);
            named = named && uri;
            if (named && object == NEEDLE__PART_DATA)
                objects[i] = needle__cache_object(uri);
            if (uri)
                needle__store_uncache(lake->store, uri, NULL);
            free(uri);
        }
    }
    if (lake->cache && named)
        needle__cache_drop(lake->cache, objects, count);
    else if (lake->cache)
        needle__cache_drop_all(lake->cache);
    free(objects);
}

needle_status needle_lake_ping(needle_lake *lake, uint64_t timeout_ms, needle_error *err)
{
    needle__control control;
    needle__identity identity;
    bool changed;
    if (!lake)
        return needle__fail(err, NEEDLE_EINVAL, "the lake is NULL");
    NEEDLE__TRY(needle__control_init(&control, NULL, timeout_ms, err));
    NEEDLE__TRY(needle__change_feed_has_moved(lake->catalog, 0, &changed, &control, err));
    char *marker = needle__format("%s/" NEEDLE__LAKE_MARKER, needle__catalog_store(lake->catalog));
    needle_status st =
        marker ? needle__store_stat(lake->store, marker, &identity, &control, err) : needle__no_memory(err);
    free(marker);
    return st;
}

bool needle__lake_has_keys(const needle_lake *lake)
{
    return lake->origin || lake->state->has_keys;
}

uint64_t needle__lake_defined_seq(const needle_lake *lake)
{
    return lake->state->defined_seq;
}

void needle__lake_invalidate(needle_lake *lake)
{
    uint64_t now = needle__monotonic_ns(), last = lake->state->expired_ns;
    while (last < now && !atomic_compare_exchange_weak(&lake->state->expired_ns, &last, now))
        continue;
}
