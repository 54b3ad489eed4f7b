#include "workers/indexes.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <needle/tenant.h>

#include "base/memory.h"
#include "support/fail.h"
#include "support/log.h"
#include "support/metrics.h"
#include "support/threads.h"
#include "support/words.h"

enum {
    PROBE_REUSE_MS = 1000,
    PROBE_TIMEOUT_MS = 2000,
    UNASKED_PROBE_MS = 30000, /* keeps the metric true where nothing calls /readyz */
    /* While a file stays stale, each lookup of it wants a refresh and holds a worker meanwhile. So one is
     * followed by a rest this many times as long, in which such lookups fail at once. */
    REST_FACTOR = 10,
    CATCH_UP_MS = 1000,
    STOP_MS = 1000
};

typedef enum { FIGURE_READY, FIGURE_RELOADS, FIGURE_FAILURES, FIGURE_CHECKED_AT, FIGURE_COUNT } figure;

static const metric_family families[FIGURE_COUNT] = {
    [FIGURE_READY] = {"needled_index_ready", "gauge", "1 if the last probe reached the index and its lake."},
    [FIGURE_RELOADS] = {"needled_index_reloads_total", "counter", "New registries taken into use."},
    [FIGURE_FAILURES] = {"needled_index_refresh_failures_total", "counter",
                         "Times that the registry could not be read or was damaged."},
    [FIGURE_CHECKED_AT] = {"needled_index_refresh_success_timestamp_seconds", "gauge",
                           "When the served registry was last known to be the newest."},
};

struct served_index {
    index_set *all;
    const char *name;
    needle_index *index;
    uint64_t poll_ms;
    _Atomic uint64_t figures[FIGURE_COUNT];
    _Atomic uint64_t next_probe_ms; /* UINT64_MAX while a probe runs */
    pthread_t follower;
    bool followed;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    uint64_t asked;    /* refreshes asked for */
    uint64_t answered; /* of those, the ones that a finished refresh started after */
    uint64_t rest_until_us;
    bool stopping;
    bool stopped;
};

struct index_set {
    needle_store *store;
    needle_scope *any_key;     /* a scope for a key, with no tables */
    pthread_mutex_t comparing; /* guards `opened`, and changes to `odd_one` */
    bool opened;
    _Atomic size_t odd_one; /* an index whose key column is named otherwise than the first's, or 0 */
    size_t count;
    served_index items[];
};

/* So that a request checks its scope against two indexes, however many are served. */
static void compare_key_columns(index_set *self)
{
    size_t odd_one = 0;
    pthread_mutex_lock(&self->comparing);
    for (size_t i = 1; self->opened && odd_one == 0 && i < self->count; i++) {
        needle_index *pair[] = {self->items[0].index, self->items[i].index};
        if (needle_scope_check_tables(self->any_key, NULL, pair, NEEDLE__COUNT(pair), NULL) != NEEDLE_OK)
            odd_one = i;
    }
    self->odd_one = odd_one;
    pthread_mutex_unlock(&self->comparing);
}

/* Says whether the table moved on. `last` is the previous outcome, so that a lasting fault is logged once. */
static bool refresh(served_index *self, needle_error *last)
{
    needle_error err;
    int changed = 0;
    if (needle_index_refresh(self->index, &changed, &err) != NEEDLE_OK) {
        self->figures[FIGURE_FAILURES]++;
        if (last->status != err.status || strcmp(last->message, err.message) != 0)
            log_event(LOG_ERROR, "refresh_failed", self->name, "still serving the previous registry: %s",
                      err.message);
        *last = err;
        return false;
    }
    if (changed)
        compare_key_columns(self->all);
    self->figures[FIGURE_CHECKED_AT] = (uint64_t)time(NULL);
    self->figures[FIGURE_RELOADS] += changed != 0;
    if (changed)
        log_event(LOG_INFO, "reloaded", self->name, "serving a new registry");
    else if (last->status != NEEDLE_OK)
        log_event(LOG_INFO, "refresh_recovered", self->name, "the registry can be read again");
    last->status = NEEDLE_OK;
    return changed;
}

/* Probes, unless that has been due for under `grace_ms`. Whoever comes meanwhile gets the previous answer. */
static bool probe(served_index *self, uint64_t grace_ms)
{
    uint64_t due = self->next_probe_ms, now = clock_ms();
    if (now < due || now - due < grace_ms ||
        !atomic_compare_exchange_strong(&self->next_probe_ms, &due, UINT64_MAX))
        return self->figures[FIGURE_READY];

    needle_error err;
    bool ready = needle_index_ping(self->index, PROBE_TIMEOUT_MS, &err) == NEEDLE_OK;
    if (ready && !self->figures[FIGURE_READY])
        log_event(LOG_INFO, "ready", self->name, "the index and its lake can be reached again");
    else if (!ready && self->figures[FIGURE_READY])
        log_event(LOG_ERROR, "not_ready", self->name, "%s", err.message);
    self->figures[FIGURE_READY] = ready;
    self->next_probe_ms = clock_ms() + PROBE_REUSE_MS;
    return ready;
}

static void *follow(void *context)
{
    served_index *self = context;
    needle_error last = {.status = NEEDLE_OK};
    uint64_t finished = clock_ms();
    pthread_mutex_lock(&self->lock);
    while (!self->stopping) {
        uint64_t asked = self->asked;
        if (asked == self->answered && self->poll_ms == 0) {
            pthread_cond_wait(&self->changed, &self->lock);
        } else if (asked == self->answered && clock_ms() < finished + self->poll_ms) {
            condition_wait_until(&self->changed, &self->lock, finished + self->poll_ms);
        } else {
            pthread_mutex_unlock(&self->lock);
            probe(self, UNASKED_PROBE_MS);
            uint64_t start = clock_us();
            bool fruitless = !refresh(self, &last);
            uint64_t end = clock_us();
            pthread_mutex_lock(&self->lock);
            finished = end / 1000;
            if (asked > self->answered && fruitless)
                self->rest_until_us = end + (end - start) * REST_FACTOR;
            self->answered = asked;
            pthread_cond_broadcast(&self->changed);
        }
    }
    self->stopped = true;
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

static bool open_table(served_index *self, needle_store *store, const index_settings *config,
                       uint64_t poll_ms, needle_error *err)
{
    needle_index_options options = {
        .struct_size = sizeof options,
        .store = store,
        .cache_bytes = config->cache_mb << 20,
        .flags =
            (config->cache_mb ? 0 : NEEDLE_INDEX_NO_CACHE) | (config->full_index ? NEEDLE_INDEX_FULL : 0),
        .mirror_dir = config->mirror_dir,
    };
    self->name = config->name;
    self->poll_ms = poll_ms;
    self->next_probe_ms = clock_ms();
    self->figures[FIGURE_READY] = 1;
    self->figures[FIGURE_CHECKED_AT] = (uint64_t)time(NULL);
    pthread_mutex_init(&self->lock, NULL);
    condition_init(&self->changed);
    if (needle_index_open(config->path, &options, &self->index, err) != NEEDLE_OK)
        return false;
    self->followed = thread_start(&self->follower, follow, self, err);
    return self->followed;
}

index_set *indexes_open(const settings *config, needle_error *err)
{
    index_set *self = calloc(1, sizeof *self + config->index_count * sizeof(served_index));
    if (!self) {
        fail(err, "out of memory");
        return NULL;
    }
    needle_scope_spec any_key = {.struct_size = sizeof any_key, .flags = NEEDLE_SCOPE_READ, .key = {"", 0}};
    pthread_mutex_init(&self->comparing, NULL);
    bool ok = needle_scope_open(&any_key, &self->any_key, err) == NEEDLE_OK &&
              needle_store_open(NULL, &self->store, err) == NEEDLE_OK;
    for (; ok && self->count < config->index_count; self->count++) {
        served_index *one = &self->items[self->count];
        one->all = self;
        ok = open_table(one, self->store, &config->indexes[self->count], config->poll_ms, err);
    }
    if (ok) {
        pthread_mutex_lock(&self->comparing);
        self->opened = true;
        pthread_mutex_unlock(&self->comparing);
        compare_key_columns(self);
        return self;
    }
    if (indexes_stop(self))
        indexes_close(self);
    return NULL;
}

bool indexes_stop(index_set *self)
{
    bool stopped = true;
    uint64_t deadline = clock_ms() + STOP_MS;
    for (size_t i = 0; self && i < self->count; i++) {
        served_index *one = &self->items[i];
        if (!one->followed)
            continue;
        pthread_mutex_lock(&one->lock);
        one->stopping = true;
        pthread_cond_broadcast(&one->changed);
        while (!one->stopped && condition_wait_until(&one->changed, &one->lock, deadline))
            continue;
        stopped = stopped && one->stopped;
        pthread_mutex_unlock(&one->lock);
    }
    return stopped;
}

void indexes_close(index_set *self)
{
    if (!self)
        return;
    for (size_t i = 0; i < self->count; i++) {
        if (self->items[i].followed)
            pthread_join(self->items[i].follower, NULL);
        needle_index_close(self->items[i].index);
    }
    needle_scope_close(self->any_key);
    needle_store_close(self->store);
    free(self);
}

const char *indexes_default_name(const index_set *self)
{
    return self->count == 1 ? self->items[0].name : DEFAULT_TABLE;
}

served_index *indexes_find(index_set *self, const char *name)
{
    for (size_t i = 0; i < self->count; i++) {
        if (strcmp(self->items[i].name, name) == 0)
            return &self->items[i];
    }
    return NULL;
}

needle_status indexes_check_scope(index_set *self, const needle_scope *scope, needle_lake *lake,
                                  needle_error *err)
{
    const needle_scope_spec *spec = needle_scope_spec_of(scope);
    if (self->count == 0 || !spec || spec->namespace_id.data) /* no index is in reach */
        return NEEDLE_OK;
    size_t odd_one = self->odd_one;
    needle_index *samples[] = {self->items[0].index, self->items[odd_one].index};
    return needle_scope_check_tables(scope, lake, samples, odd_one > 0 ? 2 : 1, err);
}

void indexes_refresh_soon(index_set *self)
{
    for (served_index *one = self->items; one < self->items + self->count; one++) {
        pthread_mutex_lock(&one->lock);
        one->asked++;
        pthread_cond_broadcast(&one->changed);
        pthread_mutex_unlock(&one->lock);
    }
}

bool indexes_ready(index_set *self)
{
    bool ready = true;
    for (size_t i = 0; i < self->count; i++)
        ready = probe(&self->items[i], 0) && ready;
    return ready;
}

void indexes_write_metrics(index_set *self, needle__buf *out)
{
    for (size_t which = 0; self->count > 0 && which < FIGURE_COUNT; which++) {
        metrics_write_family(out, &families[which]);
        for (size_t i = 0; i < self->count; i++)
            needle__buf_printf(out, "%s{table=\"%s\"} %" PRIu64 "\n", families[which].name,
                               self->items[i].name, atomic_load(&self->items[i].figures[which]));
    }
}

const char *served_index_name(const served_index *self)
{
    return self->name;
}

needle_index *served_index_handle(const served_index *self)
{
    return self->index;
}

uint64_t served_index_generation(served_index *self)
{
    return self->figures[FIGURE_RELOADS];
}

bool served_index_catch_up(served_index *self, uint64_t generation)
{
    uint64_t now = clock_us();
    pthread_mutex_lock(&self->lock);
    if (served_index_generation(self) == generation && self->poll_ms > 0 && self->asked == self->answered &&
        now >= self->rest_until_us) {
        self->asked++;
        pthread_cond_broadcast(&self->changed);
    }
    for (uint64_t ticket = self->asked; self->answered < ticket;) {
        if (!condition_wait_until(&self->changed, &self->lock, now / 1000 + CATCH_UP_MS))
            break;
    }
    pthread_mutex_unlock(&self->lock);
    return served_index_generation(self) != generation;
}
