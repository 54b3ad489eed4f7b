#include "workers/indexes.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <needle/tenant.h>

#include "base/memory.h"
#include "config/role_names.h"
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
    AWAIT_PAUSE_MS = 50,
    AWAIT_BUILDS_MS = 5000, /* so that a small index is there for the first request */
    STOP_MS = 1000
};

typedef enum {
    FIGURE_READY,
    FIGURE_FAILING,
    FIGURE_RELOADS,
    FIGURE_FAILURES,
    FIGURE_CHECKED_AT,
    FIGURE_COUNT
} figure;

static const metric_family families[FIGURE_COUNT] = {
    [FIGURE_READY] = {"needled_index_ready", "gauge",
                      "1 if the index is served, and the last probe reached it and its lake."},
    [FIGURE_FAILING] = {"needled_index_failing", "gauge",
                        "1 if the newest registry cannot be loaded, or the last poll of the source failed."},
    [FIGURE_RELOADS] = {"needled_index_reloads_total", "counter", "New registries taken into use."},
    [FIGURE_FAILURES] = {"needled_index_refresh_failures_total", "counter",
                         "Times that the registry could not be read or was damaged."},
    [FIGURE_CHECKED_AT] = {"needled_index_refresh_success_timestamp_seconds", "gauge",
                           "When the served registry was last known to be the newest."},
};

/* Each is the member of that name in a follower's report. */
static const struct {
    const char *member;
    metric_family family;
} follower_figures[] = {
    {"polls", {"needled_index_polls_total", "counter", "Polls of the index's source."}},
    {"updates", {"needled_index_updates_total", "counter", "Changes that the indexer has published."}},
    {"failures", {"needled_index_poll_failures_total", "counter", "Polls and updates that failed."}},
    {"files_skipped", {"needled_index_skipped_files", "gauge", "Files that the indexer cannot use."}},
};

static const metric_family lag_family = {"needled_index_lag_seconds", "gauge",
                                         "How long the served index has been behind; 0 if it is current."};

struct served_index {
    index_set *all;
    const char *name;
    const index_settings *config;
    _Atomic(needle_index *) index; /* NULL until a declared index has been built */
    needle_follower *follower;     /* NULL unless this daemon keeps the index current */
    needle_index_spec spec;        /* the follower's */
    needle_iceberg_table table;
    uint64_t poll_ms;
    _Atomic uint64_t failing_since_ms; /* of refreshes; 0 if the last one succeeded */
    atomic_bool served;                /* `index` is set, and its key column has been compared */
    atomic_bool reachable;             /* at the last probe */
    _Atomic uint64_t figures[FIGURE_COUNT];
    _Atomic uint64_t next_probe_ms; /* UINT64_MAX while a probe runs */
    pthread_t watcher;
    bool watched;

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
    /* Positions of the first index that is built, and of one whose key column is named otherwise or else the
     * first again. Both are `count` if no index is built. */
    _Atomic size_t first, odd_one;
    size_t count;
    served_index items[];
};

/* So that a request checks its scope against two indexes, however many are served. */
static void compare_key_columns(index_set *self)
{
    pthread_mutex_lock(&self->comparing);
    size_t first = 0;
    while (self->opened && first < self->count && !self->items[first].index)
        first++;
    size_t odd_one = first;
    for (size_t i = first + 1; self->opened && odd_one == first && i < self->count; i++) {
        needle_index *pair[] = {self->items[first].index, self->items[i].index};
        if (pair[1] &&
            needle_scope_check_tables(self->any_key, NULL, pair, NEEDLE__COUNT(pair), NULL) != NEEDLE_OK)
            odd_one = i;
    }
    self->odd_one = odd_one;
    self->first = first;
    pthread_mutex_unlock(&self->comparing);
}

/* Opens *index anew, with the credentials that the table's catalog hands out. A handle keeps its store for
 * life. So if the catalog is down, the handle is kept only if the daemon's own credentials reach the files.
 * Otherwise *index becomes NULL, and the next refresh tries again. */
static needle_status use_lease(served_index *self, needle_index_options options, needle_index **index,
                               needle_error *err)
{
    needle_iceberg_lease *lease;
    needle_status st = needle_iceberg_lease_open(&self->table, options.store, &lease, err);
    bool has_no_catalog = st == NEEDLE_EINVAL;
    if (has_no_catalog || (st != NEEDLE_OK && needle_index_ping(*index, PROBE_TIMEOUT_MS, NULL) == NEEDLE_OK))
        return NEEDLE_OK;
    needle_index_close(*index);
    *index = NULL;
    if (st != NEEDLE_OK) {
        log_event(LOG_ERROR, "not_ready", self->name, "the catalog gives no credentials: %s", err->message);
        return NEEDLE_OK;
    }
    options.store = needle_iceberg_lease_store(lease);
    st = needle_index_open(self->config->path, &options, index, err);
    needle_iceberg_lease_close(lease);
    return st;
}

/* The handle is pinned, because a new registry's key column must be compared before it is served. A declared
 * index may be missing. */
static needle_status open_index(served_index *self, needle_error *err)
{
    const index_settings *config = self->config;
    needle_index_options options = {
        .struct_size = sizeof options,
        .store = self->all->store,
        .cache_bytes = config->cache_mb << 20,
        .flags = NEEDLE_INDEX_PINNED | (config->cache_mb ? 0 : NEEDLE_INDEX_NO_CACHE) |
                 (config->full_index ? NEEDLE_INDEX_FULL : 0),
        .mirror_dir = config->mirror_dir,
    };
    needle_index *index;
    needle_status st = needle_index_open(config->path, &options, &index, err);
    if (st == NEEDLE_OK && index_has_table(config))
        st = use_lease(self, options, &index, err);
    self->index = index;
    return st == NEEDLE_ENOTFOUND && index_is_declared(config) ? NEEDLE_OK : st;
}

static needle_status load(served_index *self, int *changed, needle_error *err)
{
    if (self->index)
        return needle_index_refresh(self->index, changed, err);
    needle_status st = open_index(self, err);
    *changed = self->index != NULL;
    return st;
}

/* Says whether the table moved on. `last` is the previous outcome, so that a lasting fault is logged once. */
static bool refresh(served_index *self, needle_error *last)
{
    needle_error err;
    int changed = 0;
    if (load(self, &changed, &err) != NEEDLE_OK) {
        if (self->failing_since_ms == 0)
            self->failing_since_ms = clock_ms();
        self->figures[FIGURE_FAILURES]++;
        if (last->status != err.status || strcmp(last->message, err.message) != 0)
            log_event(LOG_ERROR, "refresh_failed", self->name, "still serving the previous registry: %s",
                      err.message);
        *last = err;
        return false;
    }
    if (changed)
        compare_key_columns(self->all);
    self->served = self->index != NULL;
    self->failing_since_ms = 0;
    self->figures[FIGURE_CHECKED_AT] = (uint64_t)time(NULL);
    self->figures[FIGURE_RELOADS] += changed != 0;
    if (changed)
        log_event(LOG_INFO, "reloaded", self->name, "serving a new registry");
    else if (last->status != NEEDLE_OK)
        log_event(LOG_INFO, "refresh_recovered", self->name, "the registry can be read again");
    last->status = NEEDLE_OK;
    return changed;
}

/* A registry that cannot be loaded counts only as lag, since every replica would otherwise drop out at once.
 */
static bool is_ready(served_index *self)
{
    uint64_t limit_ms = self->config->max_lag_ms;
    return self->served && self->reachable && (limit_ms == 0 || served_index_lag_ms(self) <= limit_ms);
}

static bool expects_update(served_index *self)
{
    int expected;
    return needle_index_ask_followers(self->index, PROBE_TIMEOUT_MS, &expected, NULL) == NEEDLE_OK &&
           expected;
}

/* Probes, unless that has been due for under `grace_ms`. Whoever comes meanwhile gets the previous answer. */
static void probe(served_index *self, uint64_t grace_ms)
{
    uint64_t due = self->next_probe_ms, now = clock_ms();
    if (!self->served || now < due || now - due < grace_ms ||
        !atomic_compare_exchange_strong(&self->next_probe_ms, &due, UINT64_MAX))
        return;

    needle_error err;
    needle_status st = needle_index_ping(self->index, PROBE_TIMEOUT_MS, &err);
    /* A compaction may have replaced every file. Lookups then wait for the follower, and do not fail. */
    bool ready = st == NEEDLE_OK || (st == NEEDLE_ENOTFOUND && expects_update(self));
    if (ready && !self->reachable)
        log_event(LOG_INFO, "ready", self->name, "the index and its lake can be reached again");
    else if (!ready && self->reachable)
        log_event(LOG_ERROR, "not_ready", self->name, "%s", err.message);
    self->reachable = ready;
    self->next_probe_ms = clock_ms() + PROBE_REUSE_MS;
}

static void *watch(void *context)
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

static bool open_follower(served_index *self, needle_error *err)
{
    const index_settings *config = self->config;
    self->spec = config->spec;
    self->spec.struct_size = sizeof self->spec;
    self->spec.flags = config->whole_keys ? NEEDLE_BUILD_WHOLE_KEYS : 0;
    needle_follow_options options = config->following;
    options.struct_size = sizeof options;
    options.spec = &self->spec;
    options.table = index_has_table(config) ? &self->table : NULL;
    options.store = self->all->store;
    options.memory_bytes = config->memory_mb << 20;
    if (options.interval_ms == 0)
        options.interval_ms = self->poll_ms;
    return needle_follower_open(config->path, &options, &self->follower, err) == NEEDLE_OK ||
           fail_within(err, "index \"%s\"", self->name);
}

static bool open_table(served_index *self, const settings *all, const index_settings *config,
                       needle_error *err)
{
    self->name = config->name;
    self->config = config;
    self->table = config->table;
    self->table.struct_size = sizeof self->table;
    self->poll_ms = all->poll_ms;
    self->next_probe_ms = clock_ms();
    self->reachable = true;
    self->figures[FIGURE_CHECKED_AT] = (uint64_t)time(NULL);
    pthread_mutex_init(&self->lock, NULL);
    condition_init(&self->changed);
    if (open_index(self, err) != NEEDLE_OK || (role_names_follow(all, config) && !open_follower(self, err)))
        return false;
    self->served = self->index != NULL;
    self->watched = thread_start(&self->watcher, watch, self, err);
    return self->watched;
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
        ok = open_table(one, config, &config->indexes[self->count], err);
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

void indexes_await_builds(index_set *self)
{
    uint64_t deadline = clock_ms() + AWAIT_BUILDS_MS;
    for (served_index *one = self->items; one < self->items + self->count; one++) {
        pthread_mutex_lock(&one->lock);
        while (one->follower && !one->served && condition_wait_until(&one->changed, &one->lock, deadline))
            continue;
        pthread_mutex_unlock(&one->lock);
    }
}

bool indexes_stop(index_set *self)
{
    bool stopped = true;
    uint64_t deadline = clock_ms() + STOP_MS;
    for (size_t i = 0; self && i < self->count; i++) {
        served_index *one = &self->items[i];
        if (!one->watched)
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
        if (self->items[i].watched)
            pthread_join(self->items[i].watcher, NULL);
        needle_follower_close(self->items[i].follower);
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
    size_t first = self->first, odd_one = self->odd_one;
    if (first == self->count || !spec || spec->namespace_id.data) /* no index is in reach */
        return NEEDLE_OK;
    needle_index *samples[] = {self->items[first].index, self->items[odd_one].index};
    return needle_scope_check_tables(scope, lake, samples, odd_one != first ? 2 : 1, err);
}

void served_index_refresh_soon(served_index *self)
{
    pthread_mutex_lock(&self->lock);
    self->asked++;
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
}

void indexes_refresh_soon(index_set *self)
{
    for (size_t i = 0; i < self->count; i++)
        served_index_refresh_soon(&self->items[i]);
}

bool indexes_ready(index_set *self)
{
    bool ready = true;
    for (size_t i = 0; i < self->count; i++) {
        probe(&self->items[i], 0);
        ready = ready && is_ready(&self->items[i]);
    }
    return ready;
}

/* Gives NULL if the index has no follower, or memory runs out. */
static json_t *follower_stats(const served_index *self)
{
    char *report;
    if (!self->follower || needle_follower_stats(self->follower, &report, NULL) != NEEDLE_OK)
        return NULL;
    json_t *stats = json_loads(report, 0, NULL);
    needle_free(report);
    return stats;
}

static double follower_figure(const served_index *self, const char *member)
{
    json_t *stats = follower_stats(self);
    double value = json_number_value(json_object_get(stats, member));
    json_decref(stats);
    return value;
}

static bool is_failing(const served_index *self)
{
    json_t *stats = follower_stats(self);
    bool polls_fail = json_is_string(json_object_get(stats, "error"));
    json_decref(stats);
    return polls_fail || self->failing_since_ms > 0;
}

bool indexes_lag(index_set *self, uint64_t *ms)
{
    bool telling = false;
    *ms = 0;
    for (size_t i = 0; i < self->count; i++) {
        uint64_t lag_ms = served_index_lag_ms(&self->items[i]);
        telling |= self->items[i].follower || self->items[i].failing_since_ms > 0;
        *ms = NEEDLE__MAX(*ms, lag_ms);
    }
    return telling;
}

bool indexes_failing(index_set *self)
{
    bool failing = false;
    for (served_index *one = self->items; one < self->items + self->count; one++)
        failing = failing || is_failing(one);
    return failing;
}

uint64_t served_index_lag_ms(served_index *self)
{
    uint64_t since = self->failing_since_ms, failing_ms = since ? clock_ms() - since : 0;
    uint64_t behind_ms = (uint64_t)(follower_figure(self, "lag_seconds") * 1000);
    return NEEDLE__MAX(failing_ms, behind_ms);
}

static void write_follower_metrics(index_set *self, needle__buf *out)
{
    for (size_t which = 0; which < NEEDLE__COUNT(follower_figures); which++) {
        const metric_family *family = &follower_figures[which].family;
        metrics_write_family(out, family);
        for (const served_index *one = self->items; one < self->items + self->count; one++) {
            if (one->follower)
                needle__buf_printf(out, "%s{table=\"%s\"} %.0f\n", family->name, one->name,
                                   follower_figure(one, follower_figures[which].member));
        }
    }
}

void indexes_write_metrics(index_set *self, needle__buf *out)
{
    if (self->count == 0)
        return;
    metrics_write_family(out, &lag_family);
    for (served_index *one = self->items; one < self->items + self->count; one++) {
        needle__buf_printf(out, "%s{table=\"%s\"} %.3f\n", lag_family.name, one->name,
                           (double)served_index_lag_ms(one) / 1000);
        one->figures[FIGURE_READY] = is_ready(one);
        one->figures[FIGURE_FAILING] = is_failing(one);
    }
    for (size_t which = 0; which < FIGURE_COUNT; which++) {
        metrics_write_family(out, &families[which]);
        for (size_t i = 0; i < self->count; i++)
            needle__buf_printf(out, "%s{table=\"%s\"} %" PRIu64 "\n", families[which].name,
                               self->items[i].name, atomic_load(&self->items[i].figures[which]));
    }
    write_follower_metrics(self, out);
}

needle_follower *served_index_follower(const served_index *self)
{
    return self->follower;
}

const char *served_index_name(const served_index *self)
{
    return self->name;
}

needle_index *served_index_handle(const served_index *self)
{
    return self->served ? self->index : NULL;
}

uint64_t served_index_generation(served_index *self)
{
    return self->figures[FIGURE_RELOADS];
}

static bool look_for_registry(served_index *self, uint64_t generation)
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

bool served_index_await(served_index *self, uint64_t generation, uint64_t deadline_ms, bool *expected)
{
    bool followed = (self->poll_ms > 0 || self->follower) && expects_update(self);
    if (look_for_registry(self, generation))
        return true;
    *expected |= followed;
    uint64_t until_ms = clock_ms() + AWAIT_PAUSE_MS;
    pthread_mutex_lock(&self->lock);
    while (followed && served_index_generation(self) == generation &&
           condition_wait_until(&self->changed, &self->lock, NEEDLE__MIN(until_ms, deadline_ms)))
        continue;
    pthread_mutex_unlock(&self->lock);
    return served_index_generation(self) != generation;
}

bool served_index_catch_up(served_index *self, uint64_t generation, uint64_t deadline_ms,
                           const needle_hooks *hooks)
{
    for (bool expected = true; expected && clock_ms() < deadline_ms && !hooks->cancelled(hooks->context);) {
        expected = false;
        if (served_index_await(self, generation, deadline_ms, &expected))
            return true;
    }
    return false;
}
