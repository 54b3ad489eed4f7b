/* The follower of <needle/follow.h>: when it runs a round, what it does about failures, and its figures. */
#include <time.h>

#include "base/backoff.h"
#include "base/json.h"
#include "base/options.h"
#include "base/system.h"
#include "index/follow/round.h"
#include "index/read/presence.h"

#define MS 1000000ULL

enum {
    DEFAULT_INTERVAL_MS = 2000,
    DEFAULT_SETTLE_MS = 2000,
    LONGEST_MERGE = 300, /* in settle times */
    LONGEST_SETTING_MS = 86400000,
    NAP_MS = 25,             /* how soon a waiting follower notices a lookup's request, or a cancellation */
    LONGEST_RETRY_MS = 5000, /* unless the interval is longer */
    RECHECK_MS = 600000,     /* how often the index itself is read, in case somebody has replaced it */
    ASKED_RECHECK_MS = 5000, /* the same while lookups fail */
    OVERDUE_MS = 5000,       /* a poll that takes this long counts as lag */
    FAILURES_TO_WITHDRAW = 3 /* then lookups stop waiting for this follower */
};

struct needle_follower {
    needle__following following;
    needle__presence presence;
    bool succeeded; /* some update has */
    uint64_t due_ns;
    uint64_t updated_ns; /* when an update last succeeded */
    uint64_t recheck_ms; /* how long after that another is due, even if the source looks the same */
    uint64_t retry_ms;
    uint64_t failures_in_a_row;

    pthread_mutex_t lock; /* guards the rest */
    uint64_t polls, updates, failures, files_skipped;
    uint64_t matched_ns; /* when the index was last known to match its source */
    uint64_t polling_ns; /* when the running poll began, or 0 */
    bool current;
    needle_error failure; /* of the last poll */
};

static needle_status read_options(needle__following *f, const needle_follow_options *opts, needle_error *err)
{
    needle_follow_options *o = &f->options;
    NEEDLE__TRY(NEEDLE__OPTIONS(o, opts, err));
    if (o->interval_ms > LONGEST_SETTING_MS || o->settle_ms > LONGEST_SETTING_MS)
        return needle__fail(err, NEEDLE_EINVAL, "a follower's interval and settle time are at most a day");
    if (o->table && o->data_count > 0)
        return needle__fail(err, NEEDLE_EINVAL, "a follower takes data or a table, not both");
    if (o->table)
        NEEDLE__TRY(needle__table_address_of_iceberg(o->table, &f->given, err));
    o->interval_ms = o->interval_ms ? o->interval_ms : DEFAULT_INTERVAL_MS;
    f->settling.settle_ns = (o->settle_ms ? o->settle_ms : DEFAULT_SETTLE_MS) * MS;
    f->merges.limit_ns = LONGEST_MERGE * f->settling.settle_ns;
    return NEEDLE_OK;
}

needle_status needle_follower_open(const char *root, const needle_follow_options *opts, needle_follower **out,
                                   needle_error *err)
{
    NEEDLE__REQUIRE(out, err);
    *out = NULL;
    needle_follower *self = needle__calloc(1, sizeof *self);
    if (!self)
        return needle__no_memory(err);
    pthread_mutex_init(&self->lock, NULL);
    self->presence = NEEDLE__ABSENT;
    self->recheck_ms = RECHECK_MS;
    self->matched_ns = needle__monotonic_ns();
    needle__following *f = &self->following;
    needle_status st = read_options(f, opts, err);
    if (st == NEEDLE_OK)
        st = needle__index_root_open(root, f->options.store, NULL, &f->index_root, err);
    if (st == NEEDLE_OK)
        *out = self;
    else
        needle_follower_close(self);
    return st;
}

void needle_follower_close(needle_follower *self)
{
    if (!self)
        return;
    needle__presence_withdraw(&self->presence);
    needle__following_release(&self->following);
    pthread_mutex_destroy(&self->lock);
    free(self);
}

/* A round that was costly and failed is followed by a pause at least as long. */
static void schedule(needle_follower *self, uint64_t start, needle_status st, needle__round_outcome outcome)
{
    const needle__following *f = &self->following;
    uint64_t now = needle__monotonic_ns(), interval_ms = f->options.interval_ms;
    self->due_ns = start + interval_ms * MS;
    if (st == NEEDLE_ECONFLICT) {
        self->due_ns = now + NEEDLE__MIN(interval_ms, (uint64_t)NEEDLE__FIRST_BACKOFF_MS) * MS;
    } else if (st != NEEDLE_OK) {
        self->retry_ms = NEEDLE__MIN(needle__backoff_ms(self->retry_ms), (uint64_t)LONGEST_RETRY_MS);
        if (self->retry_ms == LONGEST_RETRY_MS)
            self->due_ns = NEEDLE__MAX(self->due_ns, now + NEEDLE__MAX(self->retry_ms * MS, now - start));
        else
            self->due_ns = now + self->retry_ms * MS;
    } else {
        self->retry_ms = 0;
        if (outcome == NEEDLE__ROUND_UNSETTLED && needle__settling_due_ns(&f->settling) > now)
            self->due_ns = NEEDLE__MIN(self->due_ns, needle__settling_due_ns(&f->settling));
    }
}

/* A skipped file is tried again at once when it changes, and otherwise at growing intervals. */
static void note_update(needle_follower *self, needle__round_outcome outcome)
{
    const needle__following *f = &self->following;
    self->succeeded = true;
    self->updated_ns = needle__monotonic_ns();
    if (f->files_skipped == 0)
        self->recheck_ms = RECHECK_MS;
    else if (outcome == NEEDLE__ROUND_PUBLISHED || self->files_skipped == 0)
        self->recheck_ms = NEEDLE__MAX(f->options.interval_ms, (uint64_t)DEFAULT_INTERVAL_MS);
    else
        self->recheck_ms = NEEDLE__MIN(2 * self->recheck_ms, (uint64_t)RECHECK_MS);
}

/* When the oldest change was seen that is not published, or 0. */
static uint64_t waiting_since_ns(const needle__following *f)
{
    if (f->is_table)
        return 0;
    return f->merges.held_ns ? f->merges.held_ns : f->settling.waiting_ns;
}

/* Losing to another writer is no failure, but leaves open whether the index is current. */
static void count(needle_follower *self, uint64_t start, const needle_error *failure,
                  needle__round_outcome outcome)
{
    const needle__following *f = &self->following;
    bool ok = failure->status == NEEDLE_OK;
    bool failed = !ok && failure->status != NEEDLE_ECONFLICT && failure->status != NEEDLE_ECANCELLED;
    uint64_t waiting_ns = waiting_since_ns(f);
    self->failures_in_a_row = failed ? self->failures_in_a_row + 1 : 0;
    pthread_mutex_lock(&self->lock);
    self->polls++;
    self->polling_ns = 0;
    self->updates += ok && outcome == NEEDLE__ROUND_PUBLISHED;
    self->failures += failed;
    self->files_skipped = f->files_skipped;
    self->failure = failed ? *failure : (needle_error){0};
    self->current = ok && outcome != NEEDLE__ROUND_UNSETTLED && waiting_ns == 0;
    if (self->current)
        self->matched_ns = start;
    else if (ok && outcome == NEEDLE__ROUND_PUBLISHED)
        self->matched_ns = waiting_ns;
    pthread_mutex_unlock(&self->lock);
}

static void show_presence(needle_follower *self, const needle__control *control)
{
    if (self->failures_in_a_row >= FAILURES_TO_WITHDRAW)
        needle__presence_withdraw(&self->presence);
    else if (self->following.has_index)
        needle__presence_announce(&self->presence, self->following.index_root, control);
}

static needle_status poll_once(needle_follower *self, const needle_hooks *hooks,
                               const needle__control *control, needle__round_outcome *outcome, char **report,
                               needle_error *failure)
{
    uint64_t start = needle__monotonic_ns();
    pthread_mutex_lock(&self->lock);
    self->polling_ns = start;
    pthread_mutex_unlock(&self->lock);
    self->following.unproven |= start - self->updated_ns >= self->recheck_ms * MS;
    needle_status st = needle__round_run(&self->following, hooks, outcome, report, failure);
    failure->status = st;
    if (st != NEEDLE_OK) {
        free(*report);
        *report = NULL;
    }
    if (*report)
        note_update(self, *outcome);
    schedule(self, start, st, *outcome);
    count(self, start, failure, *outcome);
    show_presence(self, control);
    return st;
}

static needle_status hand_over(needle_status st, char *made, const needle_error *failure, char **report,
                               needle_error *err)
{
    if (report)
        *report = made;
    else
        free(made);
    if (st != NEEDLE_OK && err)
        *err = *failure;
    return st;
}

needle_status needle_follower_poll(needle_follower *follower, const needle_hooks *hooks, char **report,
                                   needle_error *err)
{
    needle__control control;
    needle__round_outcome outcome;
    needle_error failure = {0};
    char *made;
    if (report)
        *report = NULL;
    NEEDLE__REQUIRE(follower, err);
    NEEDLE__TRY(needle__control_init(&control, hooks, 0, err));
    needle_status st = poll_once(follower, hooks, &control, &outcome, &made, &failure);
    return hand_over(st == NEEDLE_ECONFLICT ? NEEDLE_OK : st, made, &failure, report, err);
}

static needle_status wait_until_due(needle_follower *self, const needle__control *control, needle_error *err)
{
    for (uint64_t now; (now = needle__monotonic_ns()) < self->due_ns;) {
        NEEDLE__TRY(needle__control_check(control, err));
        if (self->retry_ms == 0 && needle__presence_was_asked(&self->presence, self->following.index_root)) {
            self->following.unproven |= now - self->updated_ns >= ASKED_RECHECK_MS * MS;
            break;
        }
        show_presence(self, control);
        nanosleep(&(struct timespec){.tv_nsec = (long)NEEDLE__MIN(self->due_ns - now, NAP_MS * MS)}, NULL);
    }
    return NEEDLE_OK;
}

static bool ends_following(const needle_follower *self, needle_status st)
{
    if (st == NEEDLE_ECANCELLED)
        return true;
    if (st == NEEDLE_OK || self->succeeded || needle__round_is_transient(st))
        return false;
    return st == NEEDLE_EINVAL || (!self->following.has_index && st != NEEDLE_ECORRUPT);
}

/* A lasting failure is logged once. */
static void log_change(const needle_follower *self, const needle_error *before,
                       const needle__control *control)
{
    const needle_error *now = &self->failure;
    if (now->status != NEEDLE_OK && strcmp(now->message, before->message) != 0)
        needle__control_log(control, NEEDLE_LOG_WARNING,
                            "the index is not updated, and will be tried again: %s", now->message);
    else if (now->status == NEEDLE_OK && before->status != NEEDLE_OK)
        needle__control_log(control, NEEDLE_LOG_INFO, "the source can be followed again");
}

needle_status needle_follower_next(needle_follower *follower, const needle_hooks *hooks, char **report,
                                   needle_error *err)
{
    needle__control control;
    if (report)
        *report = NULL;
    NEEDLE__REQUIRE(follower, err);
    NEEDLE__TRY(needle__control_init(&control, hooks, 0, err));
    for (;;) {
        NEEDLE__TRY(wait_until_due(follower, &control, err));
        needle__round_outcome outcome;
        needle_error before = follower->failure, failure = {0};
        char *made;
        bool first = !follower->succeeded;
        needle_status st = poll_once(follower, hooks, &control, &outcome, &made, &failure);
        if (ends_following(follower, st))
            return hand_over(st, NULL, &failure, report, err);
        log_change(follower, &before, &control);
        if (made && (first || outcome == NEEDLE__ROUND_PUBLISHED))
            return hand_over(st, made, &failure, report, err);
        free(made);
    }
}

needle_status needle_follower_stats(needle_follower *follower, char **report, needle_error *err)
{
    NEEDLE__REQUIRE(report, err);
    *report = NULL;
    NEEDLE__REQUIRE(follower, err);
    needle__buf json = {0};
    pthread_mutex_lock(&follower->lock);
    uint64_t now = needle__monotonic_ns();
    bool overdue = follower->polling_ns > 0 && now - follower->polling_ns > OVERDUE_MS * MS;
    bool current = follower->current && !overdue;
    needle__json_open(&json, NULL, '{');
    needle__json_bool(&json, "current", current);
    needle__json_thousandths(&json, "lag_seconds", current ? 0 : (now - follower->matched_ns) / MS);
    needle__json_uint(&json, "polls", follower->polls);
    needle__json_uint(&json, "updates", follower->updates);
    needle__json_uint(&json, "failures", follower->failures);
    needle__json_uint(&json, "files_skipped", follower->files_skipped);
    needle__json_text(&json, "error",
                      follower->failure.status != NEEDLE_OK ? follower->failure.message : NULL);
    pthread_mutex_unlock(&follower->lock);
    needle__json_close(&json, '}');
    return needle__buf_finish(&json, report, err);
}
