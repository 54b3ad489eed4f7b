#include "index/format/object_pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/memory.h"

enum { PAGE = NEEDLE__OBJECT_PAGE, FAULT_AROUND_BYTES = 2 << 20, PASSED_BYTES = 1 << 20 };

/* Touching a hole of a mirror would take room on a tmpfs, and fail on a full one. Reading it takes none. */
uint64_t needle__object_peek(const needle__object *object, uint64_t offset)
{
    uint64_t word;
    if (!object->remote || object->mirror_fd < 0)
        return needle__load64(object->base + offset);
    return pread(object->mirror_fd, &word, sizeof word, (off_t)offset) == sizeof word ? word : 0;
}

bool needle__object_page_is_whole(const needle__object *object, uint64_t page)
{
    uint64_t stored = needle__object_peek(object, object->data_size + 8 * page);
    size_t size = NEEDLE__MIN(object->data_size - page * PAGE, PAGE);
    return stored != 0 && stored == needle__page_checksum(object->base + page * PAGE, size, page);
}

bool needle__object_check_page(const needle__object *object, uint64_t page)
{
    uint64_t bit = 1ULL << page % 64;
    if (atomic_load_explicit(&object->watch->checked[page / 64], memory_order_acquire) & bit)
        return true;
    if (!needle__object_page_is_whole(object, page))
        return false;
    atomic_fetch_or_explicit(&object->watch->checked[page / 64], bit, memory_order_release);
    return true;
}

/* A page fault maps neighbours too, also ones that were evicted before, so those go as well. */
static void evict_around(const needle__object *object, uint64_t offset, uint64_t size)
{
    uint64_t start = offset - NEEDLE__MIN(offset, FAULT_AROUND_BYTES + offset % FAULT_AROUND_BYTES);
    uint64_t end = NEEDLE__MIN(offset + size + FAULT_AROUND_BYTES, object->size);
    madvise((void *)(object->base + start), end - start, MADV_DONTNEED);
}

void needle__object_evict(const needle__object *object, uint64_t offset, uint64_t size)
{
    if (offset > object->size || size > object->size - offset)
        return;
    evict_around(object, offset, size);
    if (offset < object->data_size)
        evict_around(object, object->data_size + offset / PAGE * 8, size / PAGE * 8);
}

void needle__object_evict_passed(const needle__object *object, const uint8_t **passed, const uint8_t *next)
{
    if (next - *passed < PASSED_BYTES)
        return;
    needle__object_evict(object, (uint64_t)(*passed - object->base), (uint64_t)(next - *passed));
    *passed = next;
}
