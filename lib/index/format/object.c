#include "index/format/object.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "index/format/mirror.h"

enum { PAGE = NEEDLE__OBJECT_PAGE, VERIFY_PAGES = 1024 };

static needle_status map_file(needle__object *object, int fd, needle_error *err)
{
    struct stat info;
    if (fstat(fd, &info) != 0)
        return needle__fail_errno(err, errno, "%s", object->uri);
    if (!object->remote && (uint64_t)info.st_size != object->size)
        return needle__object_damaged(object, "its size has changed", err);
    object->mapping = needle__mapping_open(fd, object->size);
    if (!object->mapping)
        return needle__fail_errno(err, errno, "cannot map %s", object->uri);
    object->base = needle__mapping_base(object->mapping);
    return needle__object_watch_start(object, fd, &info, err);
}

static needle_status map_local(needle__object *object, needle_error *err)
{
    int fd = open(object->uri, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return needle__fail_errno(err, errno, "%s", object->uri);
    needle_status st = map_file(object, fd, err);
    close(fd);
    return st;
}

static needle_status map_remote(needle__object *object, needle_store *store, const char *mirror,
                                needle_error *err)
{
    bool keep;
    NEEDLE__TRY(needle__mirror_open(mirror, object->uri, object->size, &object->mirror_fd, &keep, err));
    object->remote = store;
    NEEDLE__TRY(map_file(object, object->mirror_fd, err));
    if (!keep && mprotect((void *)object->base, object->size, PROT_READ | PROT_WRITE) == 0) {
        close(object->mirror_fd);
        object->mirror_fd = -1;
    }
    return NEEDLE_OK;
}

needle_status needle__object_map(needle__object *object, needle_store *store, const char *uri, uint64_t size,
                                 uint64_t id, const char *mirror, needle_error *err)
{
    *object = (needle__object){.uri = needle__strdup(uri), .id = id, .size = size};
    if (!object->uri)
        return needle__no_memory(err);
    uint64_t pages = size / (PAGE + 8) + (size % (PAGE + 8) != 0);
    if (size % 8 != 0 || size >> 48 ||
        size < 8 + sizeof(needle__object_header) + sizeof(needle__object_footer))
        return needle__object_damaged(object, "its size is impossible", err);
    object->data_size = size - 8 * pages;
    if (needle__uri_is_local(uri))
        return map_local(object, err);
    return map_remote(object, store, mirror, err);
}

void needle__object_close(needle__object *object)
{
    needle__mapping_close(object->mapping);
    if (object->remote && object->mirror_fd >= 0)
        close(object->mirror_fd);
    needle__object_watch_end(object);
    free(object->uri);
    *object = (needle__object){0};
}

static bool check_span(const needle__object *object, uint64_t offset, uint64_t size)
{
    for (uint64_t page = offset / PAGE, last = (offset + size - 1) / PAGE; page <= last; page++) {
        uint64_t word = atomic_load_explicit(&object->watch->checked[page / 64], memory_order_acquire);
        if (word == UINT64_MAX)
            page |= 63;
        else if (!(word >> page % 64 & 1) && !needle__object_check_page(object, page))
            return false;
    }
    return true;
}

needle_status needle__object_bytes(const needle__object *object, uint64_t offset, uint64_t size,
                                   needle__bytes *out, const needle__control *control, needle_error *err)
{
    if (offset > object->data_size || size > object->data_size - offset)
        return needle__object_damaged(object, "an offset is out of bounds", err);
    *out = (needle__bytes){object->base + offset, size};
    if (size == 0 || check_span(object, offset, size))
        return NEEDLE_OK;
    if (object->remote) {
        needle__object_wave wave = {0};
        needle__object_wave_want(&wave, object, offset, size);
        NEEDLE__TRY(needle__object_wave_run(&wave, control, err));
        if (check_span(object, offset, size))
            return NEEDLE_OK;
    }
    return needle__object_damaged(object, "a checksum does not match", err);
}

/* A later format may place its checksums elsewhere, so the header is judged whether or not they match. */
static needle_status check_header(const needle__object *object, const needle__control *control,
                                  needle_error *err)
{
    needle__bytes bytes;
    needle_status st = needle__object_bytes(object, 0, sizeof(needle__object_header), &bytes, control, err);
    uint64_t magic = needle__object_peek(object, 0),
             version = needle__object_peek(object, offsetof(needle__object_header, version));
    bool ours = memcmp(&magic, NEEDLE__OBJECT_MAGIC, sizeof magic) == 0;
    if (ours && version > NEEDLE__INDEX_VERSION)
        return needle__fail(err, NEEDLE_EVERSION,
                            "%s has format version %" PRIu64 ", but this Needle reads up to %d; upgrade it",
                            object->uri, version, NEEDLE__INDEX_VERSION);
    return st != NEEDLE_OK || ours ? st : needle__object_damaged(object, "it is not Needle's", err);
}

needle_status needle__object_load(needle__object *object, const needle__control *control, needle_error *err)
{
    needle__bytes bytes;
    needle__object_footer footer;
    NEEDLE__TRY(check_header(object, control, err));
    NEEDLE__TRY(
        needle__object_bytes(object, object->data_size - sizeof footer, sizeof footer, &bytes, control, err));
    memcpy(&footer, bytes.next, sizeof footer);
    if (footer.id != object->id)
        return needle__object_damaged(object, "another file has taken its place", err);
    if (footer.sections_offset % 8 != 0 || footer.section_count > UINT32_MAX)
        return needle__object_damaged(object, "bad list of sections", err);
    NEEDLE__TRY(needle__object_bytes(object, footer.sections_offset,
                                     footer.section_count * sizeof(needle__section), &bytes, control, err));
    object->sections = (const needle__section *)(const void *)bytes.next;
    object->section_count = footer.section_count;

    for (const needle__section *s = object->sections; s < object->sections + object->section_count; s++) {
        if (s->kind > NEEDLE__SECTION_LAST && s->flags & NEEDLE__SECTION_REQUIRED)
            return needle__fail(err, NEEDLE_EVERSION,
                                "%s needs a section of kind %u, which a newer Needle wrote; upgrade this one",
                                object->uri, s->kind);
        if (s->offset % 8 != 0 || s->offset > object->data_size || s->size > object->data_size - s->offset)
            return needle__object_damaged(object, "a section is out of bounds", err);
    }
    return NEEDLE_OK;
}

needle__section needle__object_section(const needle__object *object, needle__section_kind kind,
                                       uint32_t number)
{
    for (size_t i = 0; i < object->section_count; i++) {
        if (object->sections[i].kind == kind && object->sections[i].number == number)
            return object->sections[i];
    }
    return (needle__section){0};
}

needle_status needle__object_read(const needle__object *object, needle__section_kind kind, uint32_t number,
                                  needle__bytes *out, const needle__control *control, needle_error *err)
{
    needle__section section = needle__object_section(object, kind, number);
    return needle__object_bytes(object, section.offset, section.size, out, control, err);
}

needle_status needle__object_verify(const needle__object *object, const needle__control *control,
                                    needle_error *err)
{
    if (object->remote)
        return needle__object_wave_fetch_all(object, control, err);
    for (uint64_t page = 0; page * PAGE < object->data_size; page++) {
        if (!needle__object_page_is_whole(object, page))
            return needle__object_damaged(object, "a checksum does not match", err);
        if ((page + 1) % VERIFY_PAGES == 0) {
            needle__object_evict(object, (page + 1 - VERIFY_PAGES) * PAGE, VERIFY_PAGES * PAGE);
            NEEDLE__TRY(needle__control_check(control, err));
        }
    }
    return NEEDLE_OK;
}
