#include "index/build/tiers.h"

#include "base/memory.h"
#include "index/build/included_merge.h"
#include "index/build/publish.h"
#include "index/build/update_merge.h"

/* Fewer fragments than FEWEST cost a lookup too little to be worth a merge. */
enum { FEWEST = 8, RATIO = 2, SMALLEST_BYTES = 16 << 10 };

typedef struct {
    double bytes;
    size_t member;
} candidate;

static void remove_members(needle__update *u, const bool *chosen)
{
    size_t kept = 0;
    for (size_t i = 0; chosen && i < u->member_count; i++) {
        if (!chosen[i])
            u->members[kept++] = u->members[i];
    }
    u->member_count = kept;
}

/* Files are numbered anew, in order of URI. */
static needle_status merge_files(needle__update *u, const bool *chosen, const needle__live_file *files,
                                 size_t file_count, needle_error *err)
{
    needle__mark *marks = needle__arena_alloc(&u->arena, file_count, sizeof *marks);
    const needle__live_file **taken = needle__arena_alloc(&u->arena, file_count, sizeof(needle__live_file *));
    if (!marks || !taken)
        return needle__no_memory(err);
    size_t count = 0;
    for (const needle__live_file *file = files; file < files + file_count; file++) {
        if (chosen && !chosen[file->member - u->members])
            continue;
        taken[count] = file;
        marks[count] = file->member->marks[file->number];
        marks[count++].forgotten = (needle__row_ranges){0};
    }
    NEEDLE__TRY(needle__update_merge_included(u, taken, count, err));
    needle__builder *builder;
    NEEDLE__TRY(needle__builder_open(&u->job, &u->rules, 1, &builder, err));
    needle_status st = needle__update_merge(u, builder, taken, NULL, count, err);
    remove_members(u, chosen);
    if (st == NEEDLE_OK)
        st = needle__update_add(u, builder, err);
    needle__builder_close(builder);
    NEEDLE__TRY(st);
    u->members[u->member_count - 1].marks = marks;
    return needle__update_publish(u, err);
}

needle_status needle__update_merge_fragments(needle__update *u, const bool *chosen, needle_error *err)
{
    needle__live_file *files;
    size_t count;
    needle_status st = needle__update_files(u, &files, &count, err);
    if (st == NEEDLE_OK)
        st = merge_files(u, chosen, files, count, err);
    free(files);
    return st;
}

/* What merging the fragment would write. Dropped files do not count, so a fragment of mostly such goes early.
 */
static double live_bytes(const needle__draft_fragment *member)
{
    uint64_t bytes = 0, live = 0;
    for (size_t i = 0; i < member->ref.object_count; i++)
        bytes += member->ref.objects[i].size;
    for (size_t i = 0; i < member->ref.included_count; i++)
        bytes += member->ref.included[i].size;
    for (uint64_t file = 0; file < member->fragment->file_count; file++)
        live += !member->marks[file].dropped;
    double share = (double)live / (double)NEEDLE__MAX(member->fragment->file_count, 1);
    return NEEDLE__MAX((double)bytes * share, (double)SMALLEST_BYTES);
}

static int compare_sizes(const void *left, const void *right)
{
    const candidate *a = left, *b = right;
    return (a->bytes > b->bytes) - (a->bytes < b->bytes);
}

/* Sorts the candidates, and returns how many of the first to merge. */
static size_t pick(candidate *candidates, size_t count)
{
    size_t picked = 0;
    double smaller = 0;
    qsort(candidates, count, sizeof *candidates, compare_sizes);
    for (size_t i = 0; i < count; i++) {
        if (candidates[i].bytes <= RATIO * smaller)
            picked = i + 1;
        smaller += candidates[i].bytes;
    }
    return picked;
}

static needle_status merge(needle__update *u, uint64_t newest_id, needle_error *err)
{
    u->same_files = true;
    NEEDLE__TRY(needle__update_draft(u, &u->base->state, err));
    candidate *candidates = needle__arena_alloc(&u->arena, u->member_count, sizeof *candidates);
    bool *chosen = needle__arena_alloc(&u->arena, u->member_count, sizeof *chosen);
    if (!candidates || !chosen)
        return needle__no_memory(err);
    size_t count = 0;
    for (size_t i = 0; i < u->member_count; i++) {
        if (u->members[i].ref.objects->id != newest_id)
            candidates[count++] = (candidate){live_bytes(&u->members[i]), i};
    }
    count = pick(candidates, count);
    for (size_t i = 0; i < count; i++)
        chosen[candidates[i].member] = true;
    return count > 0 ? needle__update_merge_fragments(u, chosen, err) : NEEDLE_OK;
}

void needle__tiers_merge(needle__update *first)
{
    if (first->published->registry.fragment_count < FEWEST)
        return;
    needle_job_options options = {.struct_size = sizeof options,
                                  .store = first->job.store,
                                  .hooks =
                                      first->job.control.hooks.struct_size ? &first->job.control.hooks : NULL,
                                  .memory_bytes = first->job.memory_bytes,
                                  .threads = first->job.threads};
    needle__update *u;
    needle_error err;
    /* The first update still holds the lock. */
    needle_status st = needle__update_start(first->index_root->root, NULL, &options,
                                            NEEDLE__UPDATE_EXISTING | NEEDLE__UPDATE_UNLOCKED, &u, &err);
    if (st == NEEDLE_OK) {
        u->spared = first->base ? &first->base->registry : NULL;
        st = needle__update_outcome(u, merge(u, first->added ? first->added->objects->id : 0, &err), &err);
    }
    if (st == NEEDLE_OK && u->published) {
        needle__snapshot_release(first->published);
        first->published = needle__snapshot_retain(u->published);
    }
    if (st != NEEDLE_OK && st != NEEDLE_ECONFLICT && st != NEEDLE_ECANCELLED)
        needle__control_log(&first->job.control, NEEDLE_LOG_WARNING,
                            "the index is published, but its fragments could not be merged: %s", err.message);
    needle__update_close(u);
}
