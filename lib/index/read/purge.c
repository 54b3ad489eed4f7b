#include "index/read/purge.h"

#include "base/hash.h"

const needle__disk_cache *needle__purge_disk_cache_of(const needle__index_root *index_root)
{
    const needle__disk_cache *disk;
    (void)needle__store_disk_cache(index_root->store, &disk, NULL);
    return disk;
}

needle_status needle__purge_disk(const needle__index_root *index_root, needle_error *err)
{
    const needle__disk_cache *disk = needle__purge_disk_cache_of(index_root);
    return disk ? needle__disk_cache_drop_owner(disk, index_root->root, err) : NEEDLE_OK;
}

/* Stands for the list of forgotten keys, and is 0 if there are none. An index has one salt, and its list only
 * grows. */
static uint64_t digest_forgotten(const needle__snapshot *snapshot)
{
    const needle__object *state = &snapshot->state.object;
    needle__section list = needle__object_section(state, NEEDLE__SECTION_FORGOTTEN, 0);
    needle__bytes salt;
    if (list.size <= NEEDLE__SHA256_SIZE)
        return 0;
    if (needle__object_bytes(state, list.offset, NEEDLE__SHA256_SIZE, &salt, NULL, NULL) != NEEDLE_OK)
        return list.size;
    return needle__hash(salt.next, salt.left, list.size);
}

/* An empty record tells later processes which list the disk cache was last purged for. */
static void purge_disk_once(const needle__snapshot *snapshot, bool again)
{
    const needle__index_root *index_root = snapshot->index_root;
    const needle__disk_cache *disk = needle__purge_disk_cache_of(index_root);
    needle__disk_record mark = {index_root->root, index_root->root, disk ? digest_forgotten(snapshot) : 0, 1};
    if (mark.name == 0)
        return;
    needle__cached *found = again ? NULL : needle__disk_cache_load_record(disk, &mark);
    if (!found && needle__purge_disk(index_root, NULL) == NEEDLE_OK)
        needle__disk_cache_keep_record(disk, &mark, (needle__bytes){(const uint8_t *)"", 0});
    needle__cache_unpin(found);
}

void needle__purge_for(const needle__snapshot *current, needle__snapshot *next)
{
    needle__index_root *index_root = next->index_root;
    bool changed = current && digest_forgotten(current) != digest_forgotten(next);
    index_root->purged += changed;
    next->generation = index_root->purged;
    if (changed && index_root->cache)
        needle__cache_drop_all(index_root->cache);
    purge_disk_once(next, changed); /* this handle may have filled it since another process purged it */
}
