#include "index/build/moved_files.h"

#include "base/memory.h"
#include "base/system.h"
#include "parquet/verify.h"

typedef struct {
    needle__update *update;
    needle__diff *diff;
    needle__pending_file **doubtful; /* those whose checksums must be compared */
    size_t doubtful_count;
} pairing;

static size_t common_ending(const char *a, const char *b)
{
    size_t a_size = strlen(a), b_size = strlen(b), common = 0;
    while (common < a_size && common < b_size && a[a_size - 1 - common] == b[b_size - 1 - common])
        common++;
    return common;
}

/* Orders URIs as if they were written backward. */
static int compare_endings(const char *a, const char *b)
{
    size_t common = common_ending(a, b), a_left = strlen(a) - common, b_left = strlen(b) - common;
    return (a_left ? (uint8_t)a[a_left - 1] : -1) - (b_left ? (uint8_t)b[b_left - 1] : -1);
}

static int compare_files(const void *left, const void *right)
{
    const needle__live_file *a = left, *b = right;
    return compare_endings(a->entry.uri, b->entry.uri);
}

/* The leaving file of the same name that shares most of the URI's folders, or NULL. */
static needle__live_file *find_nearest(const needle__diff *diff, const char *uri, bool *tied)
{
    size_t low = 0, high = diff->leaving_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (compare_endings(diff->leaving[middle].entry.uri, uri) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    size_t before = low > 0 ? common_ending(diff->leaving[low - 1].entry.uri, uri) : 0;
    size_t after = low < diff->leaving_count ? common_ending(diff->leaving[low].entry.uri, uri) : 0;
    size_t common = NEEDLE__MAX(before, after), nearest = before > after ? low - 1 : low;
    if (common < strlen(strrchr(uri, '/')))
        return NULL;
    *tied = (nearest > 0 && common_ending(diff->leaving[nearest - 1].entry.uri, uri) == common) ||
            (nearest + 1 < diff->leaving_count &&
             common_ending(diff->leaving[nearest + 1].entry.uri, uri) == common);
    return &diff->leaving[nearest];
}

static needle_status pair(pairing *p, needle__pending_file *pending, bool data_moved, needle_error *err)
{
    const needle__source_file *file = pending->file;
    bool tied, same_values;
    needle__live_file *known = find_nearest(p->diff, file->uri, &tied);
    if (!known || known->paired || known->entry.record->size != file->identity.size ||
        !(known->entry.record->flags & NEEDLE__FILE_CHECKSUMS))
        return NEEDLE_OK;
    if (known->member->marks[known->number].unchecked)
        return NEEDLE_OK;
    if (!known->entry.moved && strcmp(known->entry.uri, file->uri) == 0) /* it has changed in place */
        return NEEDLE_OK;
    NEEDLE__TRY(needle__diff_same_values(&known->entry, file, &same_values, err));
    if (!same_values)
        return NEEDLE_OK;

    needle__identity indexed;
    needle__fragment_stored_identity(&known->entry, &indexed);
    known->paired = true;
    pending->origin = known;
    if (!data_moved || tied || !needle__identity_equal(&indexed, &file->identity))
        p->doubtful[p->doubtful_count++] = pending;
    return NEEDLE_OK;
}

/* A file that differs, or cannot be read, is left to the scan. */
static needle_status compare_bytes(void *context, size_t task, size_t worker, needle_error *err)
{
    (void)worker;
    const pairing *p = context;
    const needle__job *job = &p->update->job;
    needle__pending_file *pending = p->doubtful[task];
    needle__mapped_file file = {.uri = pending->file->uri, .identity = pending->file->identity};
    NEEDLE__TRY(needle__fragment_map(pending->origin->member->fragment, pending->origin->entry.record,
                                     &file.map, &job->control, err));
    needle_status st = needle__parquet_verify(job->store, &file, &job->control, err);
    if (st != NEEDLE_OK)
        pending->origin = NULL;
    return st == NEEDLE_ECANCELLED || st == NEEDLE_ENOMEM ? st : NEEDLE_OK;
}

needle_status needle__update_find_moved(needle__update *u, needle__diff *diff, bool data_moved,
                                        needle_error *err)
{
    if (diff->leaving_count == 0 || diff->scan_count == 0 || u->rescan)
        return NEEDLE_OK;
    pairing p = {u, diff, needle__arena_alloc(&u->arena, diff->scan_count, sizeof *p.doubtful), 0};
    if (!p.doubtful)
        return needle__no_memory(err);
    qsort(diff->leaving, diff->leaving_count, sizeof *diff->leaving, compare_files);
    for (size_t i = 0; i < diff->scan_count; i++)
        NEEDLE__TRY(pair(&p, &diff->scans[i], data_moved, err));
    NEEDLE__TRY(needle__parallel(p.doubtful_count, u->job.threads, compare_bytes, &p, err));

    for (const needle__pending_file *pending = diff->scans; pending < diff->scans + diff->scan_count;
         pending++) {
        diff->moved += pending->origin != NULL;
        diff->dropped -= pending->origin && pending->origin->gone;
    }
    return NEEDLE_OK;
}
