#include "query/cursor/marks.h"

#include <stdlib.h>

static int by_hash(const void *left, const void *right)
{
    const needle__page_mark *a = left, *b = right;
    return (a->hash > b->hash) - (a->hash < b->hash);
}

needle__page_mark *needle__marks_find(needle__marks marks, uint64_t hash)
{
    if (marks.count == 0)
        return NULL;
    return bsearch(&(needle__page_mark){.hash = hash}, marks.items, marks.count, sizeof *marks.items,
                   by_hash);
}

needle__marks needle__marks_order(needle__page_mark *items, size_t count, uint64_t floor)
{
    size_t kept = 0;
    if (count > 1)
        qsort(items, count, sizeof *items, by_hash);
    for (size_t i = 0; i < count; i++) {
        if (kept > 0 && items[kept - 1].hash == items[i].hash)
            items[kept - 1].count += items[i].count;
        else if (items[i].hash >= floor)
            items[kept++] = items[i];
    }
    return (needle__marks){items, kept};
}

uint64_t needle__marks_total(needle__marks marks)
{
    uint64_t total = 0;
    for (size_t i = 0; i < marks.count; i++) {
        if (__builtin_add_overflow(total, marks.items[i].count, &total))
            return UINT64_MAX;
    }
    return total;
}

bool needle__marks_meet(needle__marks marks, uint64_t hash, bool in_page)
{
    needle__page_mark *mark = needle__marks_find(marks, hash);
    if (!mark || mark->met == mark->count)
        return false;
    mark->met++;
    mark->spent += in_page;
    return true;
}
