#include "sort/nearly_sorted.h"

#include <string.h>

#include "base/memory.h"

void needle__sort_nearly_sorted(void *items, size_t count, size_t size,
                                int (*compare)(const void *, const void *))
{
    char *all = items;
    size_t first = 0, kept = 0; /* the longest stretch */
    for (size_t start = 0, end; start < count; start = end) {
        for (end = start + 1; end < count && compare(all + (end - 1) * size, all + end * size) <= 0;)
            end++;
        first = end - start > kept ? start : first;
        kept = NEEDLE__MAX(kept, end - start);
    }
    size_t strays = count - kept;
    if (strays == 0)
        return;
    char *aside = strays < kept ? needle__malloc(strays * size) : NULL;
    if (!aside) {
        qsort(items, count, size, compare);
        return;
    }
    memcpy(aside, all, first * size);
    memcpy(aside + first * size, all + (first + kept) * size, (strays - first) * size);
    memmove(all, all + first * size, kept * size);
    qsort(aside, strays, size, compare);
    while (strays > 0) {
        const char *stray = aside + --strays * size;
        size_t low = 0;
        for (size_t high = kept; low < high;) {
            size_t middle = low + (high - low) / 2;
            if (compare(all + middle * size, stray) <= 0)
                low = middle + 1;
            else
                high = middle;
        }
        memmove(all + (low + strays + 1) * size, all + low * size, (kept - low) * size);
        memcpy(all + (low + strays) * size, stray, size);
        kept = low;
    }
    free(aside);
}
