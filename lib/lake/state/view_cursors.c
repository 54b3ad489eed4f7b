/* News are cursors as they lie in memory, each followed by the bytes of its `lost`. */
#include "lake/state/view_cursors.h"

#include "base/memory.h"

needle__view_progress *needle__view_progress_retain(needle__view_progress *progress)
{
    if (progress)
        atomic_fetch_add_explicit(&progress->references, 1, memory_order_relaxed);
    return progress;
}

void needle__view_progress_release(needle__view_progress *progress)
{
    if (progress && atomic_fetch_sub(&progress->references, 1) == 1)
        free(progress);
}

static int by_partition(const void *left, const void *right)
{
    const needle__view_cursor *a = left, *b = right;
    return (a->partition > b->partition) - (a->partition < b->partition);
}

needle__view_cursor needle__view_progress_find(const needle__view_progress *progress, int64_t partition)
{
    needle__view_cursor none = {.partition = partition};
    const needle__view_cursor *found =
        progress ? bsearch(&none, progress->cursors, progress->count, sizeof none, by_partition) : NULL;
    return found ? *found : none;
}

bool needle__view_progress_note(needle__buf *news, const needle__view_cursor *cursor)
{
    return needle__buf_append(news, cursor, sizeof *cursor) &&
           needle__buf_append(news, cursor->lost.next, cursor->lost.left);
}

static bool next_news(needle__bytes *news, needle__view_cursor *out)
{
    const uint8_t *stored;
    if (!needle__bytes_take(news, sizeof *out, &stored))
        return false;
    memcpy(out, stored, sizeof *out);
    return needle__bytes_take(news, out->lost.left, &out->lost.next);
}

/* The losses of one partition join into one list. */
static void append(needle__view_progress *to, uint8_t *room, const needle__view_cursor *cursor)
{
    if (to->count == 0 || to->cursors[to->count - 1].partition != cursor->partition)
        to->cursors[to->count++] =
            (needle__view_cursor){cursor->partition, cursor->seq, {room + to->lost_bytes, 0}};
    if (cursor->lost.left > 0)
        memcpy(room + to->lost_bytes, cursor->lost.next, cursor->lost.left);
    to->cursors[to->count - 1].lost.left += cursor->lost.left;
    to->lost_bytes += cursor->lost.left;
}

needle_status needle__view_progress_apply(needle__view_progress **progress, needle__bytes news,
                                          needle_error *err)
{
    static const needle__view_progress none;
    const needle__view_progress *old = *progress ? *progress : &none;
    needle__view_cursor cursor;
    size_t most = old->count, kept = 0;
    for (needle__bytes in = news; next_news(&in, &cursor);)
        most++;
    needle__view_progress *next =
        needle__malloc(sizeof *next + most * sizeof cursor + old->lost_bytes + news.left);
    if (!next)
        return needle__no_memory(err);
    atomic_init(&next->references, 1);
    next->count = next->lost_bytes = 0;
    uint8_t *room = (uint8_t *)&next->cursors[most];
    while (next_news(&news, &cursor)) {
        for (; kept < old->count && old->cursors[kept].partition <= cursor.partition; kept++) {
            if (old->cursors[kept].partition < cursor.partition)
                append(next, room, &old->cursors[kept]);
        }
        append(next, room, &cursor);
    }
    for (; kept < old->count; kept++)
        append(next, room, &old->cursors[kept]);
    needle__view_progress_release(*progress);
    *progress = next;
    return NEEDLE_OK;
}
