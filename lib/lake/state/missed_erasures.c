#include "lake/state/missed_erasures.h"

#include "base/memory.h"
#include "catalog/erasures.h"
#include "store/cache/disk_cache.h"

static needle_status keep_only(needle_lake *lake, const needle__disk_cache *disk, const char *owner,
                               const char *const *clean, size_t count)
{
    char **uris = (char **)needle__calloc(count, sizeof(char *));
    size_t made = 0;
    while (uris && made < count && (uris[made] = needle__lake_uri(lake, clean[made], NEEDLE__PART_DATA)))
        made++;
    needle_status st = needle__disk_cache_keep_only(disk, owner, (const char *const *)uris, made, NULL);
    for (size_t i = 0; i < made; i++)
        free(uris[i]);
    free((void *)uris);
    return st;
}

/* An empty record tells later processes which erasures the cache was last purged for. */
void needle__lake_purge_missed(needle_lake *lake, const char *const *clean, size_t count,
                               const needle__control *control)
{
    const needle__disk_cache *disk;
    (void)needle__store_disk_cache(lake->store, &disk, NULL); /* a remote read reports the failure */
    if (!disk)
        return;
    const char *owner = needle__lake_cache_owner(lake, 0).name;
    needle__disk_record mark = {owner, owner, 0, 1};
    needle__arena arena = {0};
    needle_status st =
        needle__erasures_progress((needle__records){lake->catalog, &arena, control}, &mark.name, NULL);
    needle__arena_release(&arena);
    if (st != NEEDLE_OK || mark.name == 0)
        return;
    needle__cached *found = needle__disk_cache_load_record(disk, &mark);
    if (!found && keep_only(lake, disk, owner, clean, count) == NEEDLE_OK)
        needle__disk_cache_keep_record(disk, &mark, (needle__bytes){(const uint8_t *)"", 0});
    needle__cache_unpin(found);
}
