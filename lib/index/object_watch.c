/* Noticing that the file under a mapped object has changed. A page is checked only once, so whoever
 * overwrites or truncates the file afterwards would otherwise change answers. The file's ctime shows every
 * such change. */
#include "base/system.h"
#include "index/object.h"

enum { CLOCK_TICK_MS = 10 }; /* two changes within this time may leave the same ctime */

static int64_t changed_ns(const struct stat *info)
{
    return (int64_t)info->st_ctim.tv_sec * 1000000000 + info->st_ctim.tv_nsec;
}

static uint64_t page_count(const needle__object *object)
{
    return (object->size - object->data_size) / 8;
}

void needle__object_note_file(const needle__object *object, const struct stat *info)
{
    int64_t age_ms = needle__wall_ms() - changed_ns(info) / 1000000;
    bool settled = age_ms > CLOCK_TICK_MS || age_ms < -CLOCK_TICK_MS;
    atomic_store(&object->watch->changed_ns, settled ? changed_ns(info) : 0);
}

static bool checked_pages_are_whole(const needle__object *object)
{
    for (uint64_t word = 0; word * 64 < page_count(object); word++) {
        for (uint64_t bits = atomic_load(&object->watch->checked[word]); bits; bits &= bits - 1) {
            if (!needle__object_page_is_whole(object, word * 64 + (uint64_t)__builtin_ctzll(bits)))
                return false;
        }
    }
    return true;
}

/* A file that was removed or renamed over stays as it was under the mapping. A new link or mode changes the
 * ctime too, so the pages decide. */
static bool local_is_intact(const needle__object *object)
{
    struct stat info;
    if (stat(object->uri, &info) != 0 || info.st_ino != object->watch->inode ||
        changed_ns(&info) == atomic_load(&object->watch->changed_ns))
        return true;
    if ((uint64_t)info.st_size != object->size || !checked_pages_are_whole(object))
        return false;
    needle__object_note_file(object, &info);
    return true;
}

static bool mirror_is_intact(const needle__object *object)
{
    struct stat info;
    return fstat(object->mirror_fd, &info) != 0 || (uint64_t)info.st_size >= object->size;
}

bool needle__object_is_spoiled(const needle__object *object)
{
    return atomic_load(&object->watch->spoiled) || needle__mapping_is_lost(object->mapping);
}

needle_status needle__object_confirm(const needle__object *object, needle_status so_far, needle_error *err)
{
    if (!object || !object->watch)
        return so_far;
    if (!needle__object_is_spoiled(object) &&
        !(object->remote ? mirror_is_intact(object) : local_is_intact(object)))
        atomic_store(&object->watch->spoiled, true);
    if (!needle__object_is_spoiled(object))
        return so_far;
    if (object->remote)
        return needle__fail(err, NEEDLE_EIO,
                            "%s: its local mirror was cut short or cannot be read; refresh the handle",
                            object->uri);
    return needle__fail(
        err, NEEDLE_ECORRUPT,
        "%s: this index file was cut short, overwritten or lost while it was open; restore it, "
        "and refresh the handle",
        object->uri);
}

void needle__object_recheck_mirror(const needle__object *object)
{
    struct stat info;
    if (!object->remote || fstat(object->mirror_fd, &info) != 0 ||
        changed_ns(&info) == atomic_load(&object->watch->changed_ns))
        return;
    for (uint64_t word = 0; word * 64 < page_count(object); word++)
        atomic_store(&object->watch->checked[word], 0);
    needle__object_note_file(object, &info);
}
