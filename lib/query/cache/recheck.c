#include "query/cache/recheck.h"

#include "base/system.h"
#include "store/cache/disk_cache.h"
#include "store/uri.h"

enum { STAMP_FORMAT = 1 }; /* milliseconds since 1970, in 64 bits */

typedef struct {
    needle__cache *memory;
    needle__cache_key key;
    const needle__disk_cache *disk;
    needle__disk_record record;
} stamp_place;

/* False if the file needs no stamp, because it cannot change unnoticed or nothing is cached. */
static bool find_place(const needle_query *q, const needle__hit *hit, stamp_place *out)
{
    if (q->provider.immutable || hit->origin || needle__uri_is_local(hit->file.uri) ||
        needle__query_has(q, NEEDLE_QUERY_NO_VERIFY))
        return false;
    const char *owner = q->provider.owner.name ? q->provider.owner.name : "";
    out->memory = q->provider.cache;
    out->key = needle__mapped_cache_key(&hit->file);
    out->key.offset = UINT64_MAX; /* among the rows, which blocks do not evict */
    out->record = (needle__disk_record){hit->file.uri, owner, out->key.file[0], STAMP_FORMAT};
    (void)needle__store_disk_cache(q->provider.store, &out->disk, NULL); /* a read reports the failure */
    return out->memory || out->disk;
}

/* Unpins the stamp. One in the future counts as old, since the clock has been set back. */
static bool is_recent(const needle_query *q, needle__cached *stamp)
{
    uint64_t confirmed_ms = stamp && stamp->size == sizeof confirmed_ms ? needle__load64(stamp->data) : 0;
    needle__cache_unpin(stamp);
    uint64_t age_ms = (uint64_t)needle__wall_ms() - confirmed_ms;
    return confirmed_ms > 0 && age_ms + 1 < needle__store_recheck_ms(q->provider.store);
}

bool needle__recheck_due(const needle_query *q, const needle__hit *hit)
{
    stamp_place place;
    if (!find_place(q, hit, &place))
        return false;
    if (place.memory && is_recent(q, needle__cache_find(place.memory, &place.key)))
        return false;
    return !place.disk || !is_recent(q, needle__disk_cache_load_record(place.disk, &place.record));
}

void needle__recheck_note(const needle_query *q, const needle__hit *hit, bool confirmed)
{
    stamp_place place;
    if (!find_place(q, hit, &place))
        return;
    int64_t confirmed_ms = confirmed ? needle__wall_ms() : 0;
    needle__cached *stamp = place.memory ? needle__cache_reserve(place.memory, sizeof confirmed_ms) : NULL;
    if (stamp) {
        memcpy(stamp->data, &confirmed_ms, sizeof confirmed_ms);
        needle__cache_publish(place.memory, &place.key, stamp, true);
        needle__cache_unpin(stamp);
    }
    if (place.disk)
        needle__disk_cache_keep_record(place.disk, &place.record,
                                       (needle__bytes){(const uint8_t *)&confirmed_ms, sizeof confirmed_ms});
}
