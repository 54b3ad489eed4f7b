#include "index/format/object_watch.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/system.h"

enum {
    EVICT_WORDS = 16,
    CLOCK_TICK_MS = 10,   /* two changes within this time may leave the same ctime */
    MOST_DESCRIPTORS = 64 /* of the whole process; fstat() takes a quarter of the time of stat() */
};

#define WORD_BYTES (64ULL * NEEDLE__OBJECT_PAGE) /* that one word of `checked` stands for */

static atomic_int descriptors;

static int64_t changed_ns(const struct stat *info)
{
    return (int64_t)info->st_ctim.tv_sec * 1000000000 + info->st_ctim.tv_nsec;
}

/* Of the bits that say which pages are checked. */
static size_t word_count(const needle__object *object)
{
    return (object->size - object->data_size) / 8 / 64 + 1;
}

/* Takes the file's present state as the one that the checked pages come from. */
static void note_state(const needle__object *object, const struct stat *info)
{
    int64_t age_ms = needle__wall_ms() - changed_ns(info) / 1000000;
    bool settled = age_ms > CLOCK_TICK_MS || age_ms < -CLOCK_TICK_MS;
    atomic_store(&object->watch->changed_ns, settled ? changed_ns(info) : 0);
}

needle_status needle__object_watch_start(needle__object *object, int fd, const struct stat *info,
                                         needle_error *err)
{
    needle__object_watch *watch =
        needle__calloc(1, sizeof *watch + word_count(object) * sizeof *watch->checked);
    if (!watch)
        return needle__no_memory(err);
    bool spare = atomic_fetch_add(&descriptors, 1) < MOST_DESCRIPTORS;
    watch->fd = spare && !object->remote ? fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1) : -1;
    if (watch->fd < 0)
        atomic_fetch_sub(&descriptors, 1);
    watch->inode = info->st_ino;
    object->watch = watch;
    note_state(object, info);
    return NEEDLE_OK;
}

void needle__object_watch_end(needle__object *object)
{
    if (object->watch && object->watch->fd >= 0) {
        close(object->watch->fd);
        atomic_fetch_sub(&descriptors, 1);
    }
    free(object->watch);
}

/* False if the file has been removed or renamed over, which leaves it as it was under the mapping. */
static bool find_state(const needle__object *object, struct stat *info)
{
    int fd = object->remote ? object->mirror_fd : object->watch->fd;
    if (fd >= 0)
        return fstat(fd, info) == 0;
    return !object->remote && stat(object->uri, info) == 0 && info->st_ino == object->watch->inode;
}

static bool checked_pages_are_whole(const needle__object *object)
{
    for (uint64_t word = 0; word < word_count(object); word++) {
        for (uint64_t bits = atomic_load(&object->watch->checked[word]); bits; bits &= bits - 1) {
            if (!needle__object_page_is_whole(object, word * 64 + (uint64_t)__builtin_ctzll(bits)))
                return false;
        }
        if ((word + 1) % EVICT_WORDS == 0) /* or a long pass would get back all the memory that it gave up */
            needle__object_evict(object, (word + 1 - EVICT_WORDS) * WORD_BYTES, EVICT_WORDS * WORD_BYTES);
    }
    return true;
}

/* A new link or mode changes the ctime too, so the pages decide. A mirror is written to all the time, so its
 * pages are only marked to be checked again as they are used. */
static bool is_intact(const needle__object *object)
{
    struct stat info;
    if (!find_state(object, &info) || changed_ns(&info) == atomic_load(&object->watch->changed_ns))
        return true;
    if ((uint64_t)info.st_size < object->size || (!object->remote && !checked_pages_are_whole(object)))
        return false;
    for (uint64_t word = 0; object->remote && word < word_count(object); word++)
        atomic_store(&object->watch->checked[word], 0);
    note_state(object, &info);
    return true;
}

bool needle__object_is_spoiled(const needle__object *object)
{
    return needle__mapping_is_lost(object->mapping);
}

void needle__object_prepare(const needle__object *object)
{
    if (object && object->watch && !needle__object_is_spoiled(object) && !is_intact(object))
        needle__mapping_abandon(object->mapping);
}

needle_status needle__object_confirm(const needle__object *object, needle_status so_far, needle_error *err)
{
    needle__object_prepare(object);
    if (!object || !object->watch || !needle__object_is_spoiled(object))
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
