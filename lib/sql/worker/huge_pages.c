#include "sql/worker/huge_pages.h"

#include <link.h>
#include <string.h>
#include <sys/mman.h>

#include "sql/worker/library.h"

enum { HUGE_PAGE_BYTES = 2 << 20 };

typedef struct {
    const char *start, *end;
} address_range;

/* Widens the range to the loaded segment that holds its start. */
static int find_segment(struct dl_phdr_info *object, size_t size, void *range)
{
    address_range *found = range;
    (void)size;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        uintptr_t offset = (uintptr_t)found->start - (object->dlpi_addr + segment->p_vaddr);
        if (segment->p_type == PT_LOAD && segment->p_flags == (PF_R | PF_X) && offset < segment->p_memsz) {
            found->start -= offset;
            found->end = found->start + segment->p_memsz;
            return 1;
        }
    }
    return 0;
}

static size_t bytes_to_boundary(const char *address)
{
    return -(uintptr_t)address % HUGE_PAGE_BYTES;
}

/* The code stays as it is unless the last step succeeds. A service manager may forbid the one before. */
size_t needle__huge_pages_for_code(void)
{
    address_range code = {.start = (const char *)needle__duck.query};
    if (!dl_iterate_phdr(find_segment, &code))
        return 0;
    code.start += bytes_to_boundary(code.start);
    if (code.end - code.start < HUGE_PAGE_BYTES)
        return 0;
    size_t size = (size_t)(code.end - code.start) / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES;
    char *room =
        mmap(NULL, size + HUGE_PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED)
        return 0;
    char *copy = room + bytes_to_boundary(room);
    bool moved = madvise(copy, size, MADV_HUGEPAGE) == 0;
    if (moved) {
        memcpy(copy, code.start, size);
        __builtin___clear_cache(copy, copy + size);
        moved = mprotect(copy, size, PROT_READ | PROT_EXEC) == 0 &&
                mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, code.start) != MAP_FAILED;
    }
    munmap(room, size + HUGE_PAGE_BYTES);
    return moved ? size : 0;
}
