#include "index/read/catch_up.h"

#include <time.h>

#include "base/system.h"
#include "index/read/presence.h"
#include "index/read/snapshot_internal.h"

#define MS 1000000ULL

/* A follower that has not published after PATIENCE_MS cannot mend the file, so lookups stop waiting for it.
 */
enum { PATIENCE_MS = 30000, ASK_EVERY_MS = 250, LOCAL_PAUSE_MS = 20, REMOTE_PAUSE_MS = 100 };

/* Lookups that wait at the same time share one request, and one stretch of patience. */
static bool expects_update(needle__snapshot *s, uint64_t patience_ms, const needle__control *control)
{
    uint64_t asked = s->asked_ns, now = needle__monotonic_ns();
    if (asked == 0 || now - asked > PATIENCE_MS * MS)
        s->stale_since_ns = now;
    if (asked == 0 || now - asked > ASK_EVERY_MS * MS) {
        s->followed = needle__presence_ask(s->index_root, control);
        s->asked_ns = now;
    }
    return s->followed && now < s->stale_since_ns + patience_ms * MS;
}

needle_status needle_index_ask_followers(needle_index *index, uint64_t timeout_ms, int *expected,
                                         needle_error *err)
{
    needle__control control;
    NEEDLE__REQUIRE(expected, err);
    *expected = 0;
    NEEDLE__REQUIRE(index, err);
    NEEDLE__TRY(needle__control_init(&control, NULL, timeout_ms, err));
    needle__snapshot *snapshot = needle__snapshot_acquire(index);
    *expected = expects_update(snapshot, PATIENCE_MS, &control);
    needle__snapshot_release(snapshot);
    return NEEDLE_OK;
}

static bool has_left(needle_index *index, const needle__snapshot *stale)
{
    needle__snapshot *current = needle__snapshot_acquire(index);
    bool left = current != stale;
    needle__snapshot_release(current);
    return left;
}

/* Returns whether the handle has moved on. Sets *expected if it may yet. */
static bool try_one(const needle__stale_handle *one, uint64_t patience_ms, const needle__control *control,
                    bool *expected, needle_error *refreshed)
{
    if (needle__index_is_pinned(one->index))
        return false;
    if (has_left(one->index, one->snapshot))
        return true;
    *expected |= expects_update(one->snapshot, patience_ms, control);
    if (!needle__index_try_refresh(one->index, control, refreshed))
        *expected = true; /* the other thread's refresh may have begun too early */
    return has_left(one->index, one->snapshot);
}

bool needle__index_catch_up(const needle__stale_handle *handles, size_t count, const needle__control *control,
                            needle_status *st, needle_error *err)
{
    if (count == 0 || (*st != NEEDLE_ESTALE && *st != NEEDLE_ENOTFOUND))
        return false;
    uint64_t pause_ns = (handles->snapshot->state.object.remote ? REMOTE_PAUSE_MS : LOCAL_PAUSE_MS) * MS;
    uint64_t start = needle__monotonic_ns(), patience_ms = PATIENCE_MS;
    if (control->deadline_ns > start + PATIENCE_MS * MS)
        patience_ms = (control->deadline_ns - start) / MS;
    needle_error refreshed = {0};
    for (;;) {
        bool expected = false;
        for (size_t i = 0; i < count; i++) {
            if (try_one(&handles[i], patience_ms, control, &expected, &refreshed))
                return true;
        }
        bool late = control->deadline_ns && needle__monotonic_ns() + pause_ns >= control->deadline_ns;
        if (!expected || late || needle__control_check(control, NULL) != NEEDLE_OK)
            break;
        nanosleep(&(struct timespec){.tv_nsec = (long)pause_ns}, NULL);
    }
    if (refreshed.status == NEEDLE_ENOMEM || refreshed.status == NEEDLE_EIO ||
        refreshed.status == NEEDLE_EUNAVAILABLE) {
        *err = refreshed;
        *st = refreshed.status;
    }
    return false;
}
