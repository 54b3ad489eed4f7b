/* An open index object, and the check of its pages against their checksums. A page is checked when it is
 * first touched, and a bit remembers that it passed. */
#ifndef NEEDLE_INDEX_FORMAT_OBJECT_PAGES_H
#define NEEDLE_INDEX_FORMAT_OBJECT_PAGES_H

#include <stdatomic.h>
#include <sys/stat.h>

#include "base/mapping.h"
#include "index/format/object_layout.h"
#include "store/store.h"

/* What is known of the file under a mapping. */
typedef struct {
    int fd; /* -1 if descriptors are scarce: the file is then found by its path and inode */
    ino_t inode;
    _Atomic int64_t changed_ns; /* the ctime for which `checked` holds, or 0 */
    _Atomic uint64_t checked[]; /* a bit for each page, set once it has passed its check */
} needle__object_watch;

/* Any number of threads may read an open object. {0} is a closed object. */
typedef struct needle__object {
    char *uri;
    uint64_t id;
    uint64_t size;
    uint64_t data_size; /* the bytes before the checksums */
    const uint8_t *base;
    needle__mapping *mapping;
    needle__object_watch *watch;
    needle_store *remote; /* borrowed; NULL for a local object */
    int mirror_fd;        /* -1 if the mirror is memory that is mapped for writing */
    const needle__section *sections;
    size_t section_count;
} needle__object;

#define needle__object_damaged(object, what, err)                                 \
    needle__fail((err), NEEDLE_ECORRUPT,                                          \
                 "%s: this index file is damaged (%s); restore it, or build the " \
                 "index anew in an empty folder",                                 \
                 (object)->uri, (what))

/* Reads 8 bytes without checking their page. Gives 0 if a mirror does not have them. */
uint64_t needle__object_peek(const needle__object *object, uint64_t offset);
/* Whether a page matches its checksum. It checks the page every time. */
bool needle__object_page_is_whole(const needle__object *object, uint64_t page);

/* Checks a page unless it has passed before. False if it is damaged, or is not in the mirror yet. */
bool needle__object_check_page(const needle__object *object, uint64_t page);

/* Gives back the memory of a span that a long pass has finished with. It stays readable. */
void needle__object_evict(const needle__object *object, uint64_t offset, uint64_t size);

/* For a pass through one long value: once `next` is a megabyte past *passed, evicts the bytes between the
 * two, and moves *passed on. */
void needle__object_evict_passed(const needle__object *object, const uint8_t **passed, const uint8_t *next);

#endif
