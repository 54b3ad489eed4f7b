/* The container of everything that an index stores: an immutable object of tagged sections, mapped into
 * memory and used in place. docs/index-format.md gives the layout.
 *
 * Each page is checked against its checksum when it is first touched, so opening costs the same at any size.
 * A remote object is mapped through a sparse local file, its mirror. There the same checksums say which pages
 * are present, so processes can share a mirror without a lock, and a damaged one heals.
 *
 * Another program may change a file while it is mapped. So what was read counts only once
 * needle__object_confirm() has passed. */
#ifndef NEEDLE_INDEX_FORMAT_OBJECT_H
#define NEEDLE_INDEX_FORMAT_OBJECT_H

#include <stdatomic.h>
#include <sys/stat.h>

#include "base/hash.h"
#include "base/mapping.h"
#include "sort/spill_buffer.h"
#include "store/store.h"

#define NEEDLE__OBJECT_MAGIC "NEEDLEIX"

enum { NEEDLE__INDEX_VERSION = 2, NEEDLE__OBJECT_PAGE = 4096, NEEDLE__SECTION_REQUIRED = 1 };

/* Stored: the numbers never change. */
typedef enum {
    NEEDLE__SECTION_BLOCKS = 1,
    NEEDLE__SECTION_DIRECTORY = 2,
    NEEDLE__SECTION_MAPS = 3,
    NEEDLE__SECTION_NAMES = 4,
    NEEDLE__SECTION_SCHEMAS = 5,
    NEEDLE__SECTION_FILES = 6,
    NEEDLE__SECTION_TABLE = 7,
    NEEDLE__SECTION_DATA = 8,
    NEEDLE__SECTION_MEMO = 9,
    NEEDLE__SECTION_MASKS = 10,
    NEEDLE__SECTION_MARKS = 11,
    NEEDLE__SECTION_FORGOTTEN = 12,
    NEEDLE__SECTION_CHECKPOINT = 13,
    NEEDLE__SECTION_PLAN = 14,
    NEEDLE__SECTION_SHARE = 15,
    NEEDLE__SECTION_LAST = NEEDLE__SECTION_SHARE
} needle__section_kind;

typedef struct {
    uint16_t kind;
    uint16_t flags;
    uint32_t number; /* tells sections of one kind apart */
    uint64_t offset; /* a multiple of 8 */
    uint64_t size;
    uint64_t count; /* of items; the kind says which */
} needle__section;

typedef struct {
    char magic[8];
    uint64_t version;
} needle__object_header;

typedef struct {
    uint64_t sections_offset;
    uint64_t section_count;
    uint64_t id;
} needle__object_footer;

/* Never 0, which in a mirror stands for a page that is not there. */
static inline uint64_t needle__page_checksum(const uint8_t *page, size_t size, uint64_t number)
{
    return (needle__hash(page, size, 0) + number * 0x9e3779b97f4a7c15ULL) | 1;
}

/* What is known of the file under a mapping. */
typedef struct {
    int fd; /* -1 if descriptors are scarce: the file is then found by its path and inode */
    ino_t inode;
    _Atomic int64_t changed_ns; /* the ctime for which `checked` holds, or 0 */
    _Atomic uint64_t checked[]; /* a bit for each page */
} needle__object_watch;

/* Any number of threads may read an open object. {0} is a closed one. */
typedef struct needle__object {
    char *uri;
    uint64_t id;
    uint64_t size;
    uint64_t data_size; /* what precedes the checksums */
    const uint8_t *base;
    needle__mapping *mapping;
    needle__object_watch *watch;
    needle_store *remote; /* borrowed; NULL for a local object */
    int mirror_fd;
    const needle__section *sections;
    size_t section_count;
} needle__object;

/* Maps an object of a known size and id, and reads none of it. A remote one is mirrored in the folder
 * `mirror`, or in memory if that is NULL or cannot be used. Close it also after a failure. */
needle_status needle__object_map(needle__object *object, needle_store *store, const char *uri, uint64_t size,
                                 uint64_t id, const char *mirror, needle_error *err);

/* Reads the list of sections of a mapped object. */
needle_status needle__object_load(needle__object *object, const needle__control *control, needle_error *err);
void needle__object_close(needle__object *object);

/* An empty section if there is none. */
needle__section needle__object_section(const needle__object *object, needle__section_kind kind,
                                       uint32_t number);

/* The one way to an object's bytes. They live as long as it does. */
needle_status needle__object_bytes(const needle__object *object, uint64_t offset, uint64_t size,
                                   needle__bytes *out, const needle__control *control, needle_error *err);

/* The same for a whole section. */
needle_status needle__object_read(const needle__object *object, needle__section_kind kind, uint32_t number,
                                  needle__bytes *out, const needle__control *control, needle_error *err);

/* After reading: returns `so_far`, unless the file has changed under the pages that were checked. The object
 * is then spoiled, and fails until it is opened anew. `object` may be NULL. Takes one system call. */
needle_status needle__object_confirm(const needle__object *object, needle_status so_far, needle_error *err);
bool needle__object_is_spoiled(const needle__object *object);

/* Before reading. If anyone has written to the object's mirror, has its pages checked again as they are used.
 * If the file is cut short, keeps the read from raising SIGBUS, which the program may not handle. `object`
 * may be NULL. */
void needle__object_prepare(const needle__object *object);

/* Starts and ends the watch over the file of an object that is being mapped. Borrows `fd`. */
needle_status needle__object_watch_start(needle__object *object, int fd, const struct stat *info,
                                         needle_error *err);
void needle__object_watch_end(needle__object *object);

/* Gives back the memory of a span that a long pass has finished with. It stays readable. */
void needle__object_evict(const needle__object *object, uint64_t offset, uint64_t size);

/* Checks every page anew; those of a remote object as the store has them. */
needle_status needle__object_verify(const needle__object *object, const needle__control *control,
                                    needle_error *err);

#define needle__object_damaged(object, what, err)                                 \
    needle__fail((err), NEEDLE_ECORRUPT,                                          \
                 "%s: this index file is damaged (%s); restore it, or build the " \
                 "index anew in an empty folder",                                 \
                 (object)->uri, (what))

bool needle__object_page_is_whole(const needle__object *object, uint64_t page);

/* Checks a page unless that is done. False if it is damaged, or not yet mirrored. */
bool needle__object_check_page(const needle__object *object, uint64_t page);

/* Spans that will be needed soon, so that remote ones come in one round trip. {0} is an empty wave. */
typedef struct {
    needle__buf chunks;
} needle__object_wave;

/* A span out of bounds is left for needle__object_bytes() to refuse. */
void needle__object_wave_want(needle__object_wave *wave, const needle__object *object, uint64_t offset,
                              uint64_t size);

/* Fetches what is wanted, and leaves the wave empty, also on failure. */
needle_status needle__object_wave_run(needle__object_wave *wave, const needle__control *control,
                                      needle_error *err);

/* The same if `so_far` is NEEDLE_OK; otherwise only empties the wave. */
static inline needle_status needle__object_wave_finish(needle__object_wave *wave, needle_status so_far,
                                                       const needle__control *control, needle_error *err)
{
    if (so_far == NEEDLE_OK)
        return needle__object_wave_run(wave, control, err);
    needle__buf_release(&wave->chunks);
    return so_far;
}

/* Writes an object from front to back, in bounded memory. Close it also after a failure. */
typedef struct {
    needle__upload *upload;
    uint64_t offset; /* of the next byte */
    uint64_t pages;  /* passed to the upload */
    needle__buf pending;
    needle__spill_buffer checksums;
    needle__buf sections;
    needle__section section; /* the open one */
} needle__object_writer;

/* `spill` is the folder of a needle__spill_buffer. */
needle_status needle__object_create(needle__object_writer *writer, needle_store *store, const char *uri,
                                    const char *spill, const needle__control *control, needle_error *err);
needle_status needle__object_begin(needle__object_writer *writer, needle__section_kind kind, uint32_t number,
                                   needle_error *err);
needle_status needle__object_write(needle__object_writer *writer, const void *data, size_t size,
                                   needle_error *err);
needle_status needle__object_write_spilled(needle__object_writer *writer, const needle__spill_buffer *spilled,
                                           needle_error *err);
needle_status needle__object_end(needle__object_writer *writer, uint64_t count, needle_error *err);

/* A whole section at once. It fails if an append to `content` has. */
needle_status needle__object_add(needle__object_writer *writer, needle__section_kind kind, uint32_t number,
                                 const needle__buf *content, uint64_t count, needle_error *err);
needle_status needle__object_commit(needle__object_writer *writer, uint64_t id, uint64_t *size,
                                    needle_error *err);
void needle__object_writer_close(needle__object_writer *writer);

#endif
