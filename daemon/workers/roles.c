#include "workers/roles.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/backoff.h"
#include "base/memory.h"
#include "config/role_names.h"
#include "support/fail.h"
#include "support/log.h"
#include "support/metrics.h"
#include "support/threads.h"
#include "workers/indexer.h"
#include "workers/publisher.h"
#include "workers/topics.h"
#include "workers/upkeep.h"

typedef struct {
    const char *name;
    role_fn *run;
    size_t (*count)(const settings *config); /* of its threads; NULL: one */
    bool implied;                            /* it is not for `roles` to name, so only `count` decides */
} role;

static const role all_roles[] = {
    {ROLE_INGEST, topics_consume, .count = topics_count},
    {.name = ROLE_COMPACTOR, .run = upkeep_compact},
    {.name = ROLE_VIEWS, .run = upkeep_materialize},
    {.name = ROLE_GC, .run = upkeep_gc},
    {.name = ROLE_PUBLISHER, .run = publisher_publish},
    {ROLE_INDEXER, indexer_follow, .count = indexer_count},
    {"cache", upkeep_purge_cache, .count = upkeep_cache_count, .implied = true},
    {0},
};

typedef enum { FIGURE_RUNS, FIGURE_FAILURES, FIGURE_SUCCEEDED_AT, FIGURE_COUNT } figure;

static const metric_family families[FIGURE_COUNT] = {
    [FIGURE_RUNS] = {"needled_role_runs_total", "counter", "Rounds of background work that have ended."},
    [FIGURE_FAILURES] = {"needled_role_failures_total", "counter", "Rounds that failed."},
    [FIGURE_SUCCEEDED_AT] = {"needled_role_success_timestamp_seconds", "gauge",
                             "When a round last succeeded; 0 if none has."},
};

typedef struct runner {
    struct runner *next;
    roles *owner;
    const role *role;
    size_t instance;
    pthread_t thread;
} runner;

struct roles {
    const settings *settings;
    needle_lake *lake;
    index_set *indexes;
    runner *runners;
    _Atomic uint64_t figures[NEEDLE__COUNT(all_roles)][FIGURE_COUNT];
    atomic_bool stopping;

    pthread_mutex_t lock; /* guards `running` */
    pthread_cond_t changed;
    size_t running;
};

static int is_stopping(void *context)
{
    return ((const runner *)context)->owner->stopping;
}

static void log_note(void *context, needle_log_level level, const char *message)
{
    log_event(level == NEEDLE_LOG_WARNING ? LOG_WARNING : LOG_INFO, ((const runner *)context)->role->name,
              NULL, "%s", message);
}

/* Returns how long to pause. `retry_ms` is the pause that followed the last round, or 0 if that succeeded. */
static uint64_t run_round(runner *self, role_call *call, uint64_t *retry_ms)
{
    roles *all = self->owner;
    _Atomic uint64_t *figures = all->figures[self->role - all_roles];
    call->pause_ms = 0;
    needle_error err;
    uint64_t start = clock_ms();
    needle_status st = self->role->run(call, &err);
    if (st == NEEDLE_ECANCELLED && all->stopping)
        return 0;
    figures[FIGURE_RUNS]++;
    if (st == NEEDLE_OK) {
        figures[FIGURE_SUCCEEDED_AT] = (uint64_t)time(NULL);
        *retry_ms = 0;
        return call->pause_ms;
    }
    figures[FIGURE_FAILURES]++;
    if (clock_ms() - start >= NEEDLE__LONGEST_BACKOFF_MS) /* a consumer that has worked for a long time */
        *retry_ms = 0;
    *retry_ms = call->pause_ms > 0 ? call->pause_ms : needle__backoff_ms(*retry_ms);
    log_event(LOG_ERROR, "role_failed", NULL, "%s, to be tried again in %" PRIu64 " ms: %s", self->role->name,
              *retry_ms, err.message);
    return *retry_ms;
}

static void *keep_running(void *context)
{
    runner *self = context;
    roles *all = self->owner;
    needle_hooks hooks = {
        .struct_size = sizeof hooks, .context = self, .log = log_note, .cancelled = is_stopping};
    role_call call = {.lake = all->lake,
                      .indexes = all->indexes,
                      .settings = all->settings,
                      .instance = self->instance,
                      .hooks = &hooks};
    for (uint64_t retry_ms = 0; !all->stopping;) {
        uint64_t pause_ms = run_round(self, &call, &retry_ms), due = clock_ms() + pause_ms;
        pthread_mutex_lock(&all->lock);
        while (!all->stopping && condition_wait_until(&all->changed, &all->lock, due))
            continue;
        pthread_mutex_unlock(&all->lock);
    }
    needle_upkeep_close(call.upkeep);
    pthread_mutex_lock(&all->lock);
    all->running--;
    pthread_cond_broadcast(&all->changed);
    pthread_mutex_unlock(&all->lock);
    return NULL;
}

static bool start_runner(roles *all, const role *one, size_t instance, needle_error *err)
{
    runner *self = malloc(sizeof *self);
    if (!self)
        return fail(err, "out of memory");
    *self = (runner){.next = all->runners, .owner = all, .role = one, .instance = instance};
    pthread_mutex_lock(&all->lock);
    bool started = thread_start(&self->thread, keep_running, self, err);
    all->running += started;
    pthread_mutex_unlock(&all->lock);
    if (started)
        all->runners = self;
    else
        free(self);
    return started;
}

bool roles_start(const settings *config, needle_lake *lake, index_set *indexes, roles **out,
                 needle_error *err)
{
    roles *self = *out = calloc(1, sizeof *self);
    if (!self)
        return fail(err, "out of memory");
    self->settings = config;
    self->lake = lake;
    self->indexes = indexes;
    pthread_mutex_init(&self->lock, NULL);
    condition_init(&self->changed);
    for (const role *one = all_roles; one->name; one++) {
        bool wanted = one->implied || role_names_include(config, one->name);
        size_t count = one->count ? one->count(config) : 1;
        for (size_t i = 0; wanted && i < count; i++) {
            if (!start_runner(self, one, i, err))
                return false;
        }
    }
    return true;
}

void roles_ask_to_stop(roles *self)
{
    if (!self)
        return;
    pthread_mutex_lock(&self->lock);
    self->stopping = true;
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
}

bool roles_await(roles *self, uint64_t deadline_ms)
{
    if (!self)
        return true;
    pthread_mutex_lock(&self->lock);
    while (self->running > 0 && condition_wait_until(&self->changed, &self->lock, deadline_ms))
        continue;
    bool stopped = self->running == 0;
    pthread_mutex_unlock(&self->lock);
    return stopped;
}

void roles_close(roles *self)
{
    while (self && self->runners) {
        runner *one = self->runners;
        self->runners = one->next;
        pthread_join(one->thread, NULL);
        free(one);
    }
    free(self);
}

void roles_write_metrics(roles *self, needle__buf *out)
{
    for (size_t which = 0; self && self->runners && which < FIGURE_COUNT; which++) {
        metrics_write_family(out, &families[which]);
        for (const runner *one = self->runners; one; one = one->next) {
            if (one->instance == 0)
                needle__buf_printf(out, "%s{role=\"%s\"} %" PRIu64 "\n", families[which].name,
                                   one->role->name,
                                   atomic_load(&self->figures[one->role - all_roles][which]));
        }
    }
}
