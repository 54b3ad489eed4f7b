/* Checking that an index and its lake can be reached. A file that is gone fails only the lookups of its
 * own keys, so the lake counts as reachable if any of a few files answers. An unmounted volume or a lost
 * credential fails them all. */
#include "index/read/snapshot.h"
#include "index/read/snapshot_internal.h"

enum { FILES_TO_TRY = 4 };

/* `outcome` is that of the last file tried. */
typedef struct {
    const needle__snapshot *snapshot;
    const needle__control *control;
    size_t tried;
    needle_status outcome;
} search;

static bool wants_another(const search *s)
{
    return s->tried == 0 || (s->outcome == NEEDLE_ENOTFOUND && s->tried < FILES_TO_TRY);
}

/* Starts from the last path, since retention removes the first ones. */
static needle_status try_fragment(search *s, size_t number, needle_error *err)
{
    const needle__fragment *fragment = s->snapshot->fragments[number];
    uint64_t stride = fragment->file_count / FILES_TO_TRY;
    for (uint64_t left = fragment->file_count; left > 0 && wants_another(s);) {
        needle__mark mark;
        needle__file_entry file;
        needle__identity identity;
        NEEDLE__TRY(needle__snapshot_mark(s->snapshot, number, --left, &mark, s->control, err));
        if (mark.dropped)
            continue;
        NEEDLE__TRY(needle__fragment_file(fragment, left, &file, s->control, err));
        s->outcome = needle__store_stat(s->snapshot->index_root->store, file.uri, &identity, s->control, err);
        s->tried++;
        left -= left < stride ? left : stride;
    }
    return NEEDLE_OK;
}

static needle_status try_index(const needle__snapshot *snapshot, const needle__control *control,
                               needle_error *err)
{
    needle__identity identity;
    NEEDLE__TRY(needle__store_stat(snapshot->index_root->store, snapshot->index_root->registry, &identity,
                                   control, err));
    search s = {.snapshot = snapshot, .control = control};
    for (size_t left = snapshot->registry.fragment_count; left > 0 && wants_another(&s); left--)
        NEEDLE__TRY(try_fragment(&s, left - 1, err));
    return s.outcome;
}

needle_status needle_index_ping(needle_index *index, uint64_t timeout_ms, needle_error *err)
{
    needle__control control;
    NEEDLE__REQUIRE(index, err);
    NEEDLE__TRY(needle__control_init(&control, NULL, timeout_ms, err));
    needle__snapshot *snapshot = needle__snapshot_acquire(index);
    needle_status st = needle__snapshot_confirm(snapshot, try_index(snapshot, &control, err), err);
    needle__snapshot_release(snapshot);
    return st;
}
