/* A buffer of changes holds cursors as they lie in memory, each followed by the bytes of its `lost`. */
#include "lake/state/view_cursors.h"

#include <assert.h>

#include "base/memory.h"

needle__view_cursors *needle__view_cursors_retain(needle__view_cursors *view_cursors)
{
    if (view_cursors)
        atomic_fetch_add_explicit(&view_cursors->references, 1, memory_order_relaxed);
    return view_cursors;
}

void needle__view_cursors_release(needle__view_cursors *view_cursors)
{
    if (view_cursors && atomic_fetch_sub(&view_cursors->references, 1) == 1)
        free(view_cursors);
}

static int by_partition(const void *left, const void *right)
{
    const needle__view_cursor *a = left, *b = right;
    return (a->partition > b->partition) - (a->partition < b->partition);
}

needle__view_cursor needle__view_cursors_find(const needle__view_cursors *view_cursors, int64_t partition)
{
    needle__view_cursor none = {.partition = partition};
    const needle__view_cursor *found =
        view_cursors ? bsearch(&none, view_cursors->items, view_cursors->count, sizeof none, by_partition)
                     : NULL;
    return found ? *found : none;
}

bool needle__view_cursors_note(needle__buf *changes, const needle__view_cursor *cursor)
{
    return needle__buf_append(changes, cursor, sizeof *cursor) &&
           needle__buf_append(changes, cursor->lost.next, cursor->lost.left);
}

static bool next_change(needle__bytes *changes, needle__view_cursor *out)
{
    const uint8_t *stored;
    if (!needle__bytes_take(changes, sizeof *out, &stored))
        return false;
    memcpy(out, stored, sizeof *out);
    return needle__bytes_take(changes, out->lost.left, &out->lost.next);
}

/* The losses of one partition join into one list. */
static void append(needle__view_cursors *to, uint8_t *room, const needle__view_cursor *cursor)
{
    if (to->count == 0 || to->items[to->count - 1].partition != cursor->partition)
        to->items[to->count++] =
            (needle__view_cursor){cursor->partition, cursor->seq, {room + to->lost_bytes, 0}};
    if (cursor->lost.left > 0)
        memcpy(room + to->lost_bytes, cursor->lost.next, cursor->lost.left);
    to->items[to->count - 1].lost.left += cursor->lost.left;
    to->lost_bytes += cursor->lost.left;
}

needle_status needle__view_cursors_apply(needle__view_cursors **view_cursors, needle__bytes changes,
                                         needle_error *err)
{
    static const needle__view_cursors none;
    const needle__view_cursors *old = *view_cursors ? *view_cursors : &none;
    needle__view_cursor cursor;
    size_t most = old->count, kept = 0;
    for (needle__bytes in = changes; next_change(&in, &cursor);)
        most++;
    needle__view_cursors *next =
        needle__malloc(sizeof *next + most * sizeof cursor + old->lost_bytes + changes.left);
    if (!next)
        return needle__no_memory(err);
    atomic_init(&next->references, 1);
    next->count = next->lost_bytes = 0;
    uint8_t *room = (uint8_t *)&next->items[most];
    while (next_change(&changes, &cursor)) {
        for (; kept < old->count && old->items[kept].partition <= cursor.partition; kept++) {
            if (old->items[kept].partition < cursor.partition)
                append(next, room, &old->items[kept]);
        }
        append(next, room, &cursor);
    }
    for (; kept < old->count; kept++)
        append(next, room, &old->items[kept]);
    assert(next->count <= most && changes.left == 0);
    needle__view_cursors_release(*view_cursors);
    *view_cursors = next;
    return NEEDLE_OK;
}
