#include "workers/lake.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include <needle/table.h>
#include <needle/upkeep.h>

#include "base/memory.h"
#include "support/fail.h"
#include "support/log.h"
#include "support/metrics.h"
#include "support/threads.h"
#include "support/words.h"
#include "workers/upkeep.h"

enum { PROBE_REUSE_MS = 1000, PROBE_TIMEOUT_MS = 2000 };

static atomic_bool ready = true;
static _Atomic uint64_t next_probe_ms; /* UINT64_MAX while a probe runs */

/* An edit to a declaration alters nothing, which must not go unnoticed. */
static void warn_of_differences(const char *description, const char *place)
{
    json_t *table = description ? json_loads(description, 0, NULL) : NULL;
    const json_t *differs = json_object_get(table, "differs");
    for (size_t i = 0; i < json_array_size(differs); i++)
        log_event(LOG_WARNING, "table_differs", json_string_value(json_object_get(table, "name")),
                  "%s: the table exists and keeps its own `%s`; `needle table alter` changes it", place,
                  json_string_value(json_array_get(differs, i)));
    json_decref(table);
}

/* The one edit that takes effect: whoever writes `tenant_scoped = false` must not be left serving tenants. */
static needle_status close_if_declared(needle_lake *lake, const json_t *spec, needle_error *err)
{
    const char *name = json_string_value(json_object_get(spec, "name"));
    if (!json_is_false(json_object_get(spec, "tenant_scoped")))
        return NEEDLE_OK;
    needle_status st = needle_table_alter(lake, name, "{\"tenant_scoped\":false}", NULL, err);
    if (st == NEEDLE_ESTOREACCESS) /* it is open, and cannot be closed from here */
        st = err->status = NEEDLE_EFORBIDDEN;
    return st == NEEDLE_ENOTFOUND ? NEEDLE_OK : st;
}

static bool declare(needle_lake *lake, const json_t *declaration, needle_error *err)
{
    const char *tenant = json_string_value(json_object_get(declaration, "namespace"));
    const char *place = json_string_value(json_object_get(declaration, "place"));
    char *spec = json_dumps(json_object_get(declaration, "spec"), JSON_COMPACT), *description = NULL;
    if (!spec)
        return fail(err, "out of memory");
    needle_status st = tenant
                           ? needle_namespace_define(lake, (needle_text){tenant, strlen(tenant)}, spec, err)
                           : close_if_declared(lake, json_object_get(declaration, "spec"), err);
    if (st == NEEDLE_OK && !tenant)
        st = needle_table_create(lake, spec, NEEDLE_TABLE_IF_MISSING, &description, err);
    warn_of_differences(description, place);
    needle_free(description);
    free(spec);
    if (st == NEEDLE_ESTOREACCESS) { /* a catalog that may only be read is served as it is */
        log_event(LOG_WARNING, "not_declared", NULL, "%s: %s", place, err->message);
        return true;
    }
    return st == NEEDLE_OK || fail_within(err, "%s", place);
}

/* Each kind may lie over those before it. */
enum { TABLES, VIEWS, LOGICAL_TABLES };

static int stage_of(const json_t *declaration)
{
    if (json_object_get(declaration, "namespace"))
        return LOGICAL_TABLES;
    return json_object_get(json_object_get(declaration, "spec"), "source") ? VIEWS : TABLES;
}

bool lake_open(const settings *config, needle_lake **out, needle_error *err)
{
    needle_lake_options options = {.struct_size = sizeof options,
                                   .cache_bytes = config->index.cache_mb << 20,
                                   .flags = config->index.cache_mb ? 0 : NEEDLE_LAKE_NO_CACHE,
                                   .max_staleness_ms = config->max_staleness_ms};
    size_t count = json_array_size(config->declarations);
    /* A mistyped --lake must not make a new one. */
    bool creates = count > 0 || config->store;
    *out = NULL;
    if (creates && !config->check &&
        needle_lake_init(config->lake, config->store, &options, NULL, err) != NEEDLE_OK)
        return false;
    needle_status st = needle_lake_open(config->lake, &options, out, err);
    if (st != NEEDLE_OK)
        return st == NEEDLE_ENOTFOUND && creates && config->check;
    for (int stage = TABLES; stage <= LOGICAL_TABLES && !config->check; stage++) {
        for (size_t i = 0; i < count; i++) {
            json_t *declaration = json_array_get(config->declarations, i);
            if (stage_of(declaration) == stage && !declare(*out, declaration, err))
                return false;
        }
    }
    return true;
}

/* Whoever comes during a probe gets the previous answer. */
bool lake_ready(needle_lake *lake)
{
    uint64_t due = next_probe_ms;
    if (clock_ms() < due || !atomic_compare_exchange_strong(&next_probe_ms, &due, UINT64_MAX))
        return ready;
    needle_error err;
    bool answers = needle_lake_ping(lake, PROBE_TIMEOUT_MS, &err) == NEEDLE_OK;
    if (answers && !ready)
        log_event(LOG_INFO, "ready", NULL, "the lake's catalog and store can be reached again");
    else if (!answers && ready)
        log_event(LOG_ERROR, "not_ready", NULL, "%s", err.message);
    ready = answers;
    next_probe_ms = clock_ms() + PROBE_REUSE_MS;
    return answers;
}

/* A member of the library's report: of its `section`, or of each item if that is a list. */
typedef struct {
    const char *section; /* NULL: the report itself */
    const char *member;
    const char *label; /* for the `name` of an item */
    metric_family family;
} figure;

static const figure figures[] = {
    {NULL, "head", NULL, {"needled_lake_head", "gauge", "The number of the lake's latest commit."}},
    {NULL, "commits", NULL, {"needled_lake_commits_total", "counter", "Commits that this daemon made."}},
    {NULL, "conflicts", NULL, {"needled_lake_conflicts_total", "counter", "Commits that it lost."}},
    {"cursors", "lag", "cursor", {"needled_feed_lag", "gauge", "Commits that a cursor has yet to pass."}},
    {"tables", "parts", "table", {"needled_table_parts", "gauge", "Live parts."}},
    {"pool", "connections", NULL, {"needled_catalog_connections", "gauge", "Open catalog connections."}},
    {"pool", "busy", NULL, {"needled_catalog_connections_busy", "gauge", "Those in use."}},
    {"pool", "limit", NULL, {"needled_catalog_connections_max", "gauge", "The most that it opens."}},
    {"cache", "bytes", NULL, {"needled_lake_cache_bytes", "gauge", "Cached rows and blocks."}},
    {"cache", "capacity", NULL, {"needled_lake_cache_max_bytes", "gauge", "The size of that cache."}},
    {"cache", "hits", NULL, {"needled_lake_cache_hits_total", "counter", "Blocks found in it."}},
    {"cache", "misses", NULL, {"needled_lake_cache_misses_total", "counter", "Blocks not found in it."}},
};

static void write_series(needle__buf *out, const figure *which, const json_t *holder)
{
    needle__buf_printf(out, "%s", which->family.name);
    if (which->label) {
        needle__buf_printf(out, "{%s=\"", which->label);
        for (const char *c = json_string_value(json_object_get(holder, "name")); c && *c; c++)
            needle__buf_printf(out, "%s%c", strchr("\\\"\n", *c) ? "\\" : "", *c == '\n' ? 'n' : *c);
        needle__buf_printf(out, "\"}");
    }
    needle__buf_printf(out, " %" JSON_INTEGER_FORMAT "\n",
                       json_integer_value(json_object_get(holder, which->member)));
}

/* A new reference, or NULL. Anyone may ask, so only one at a time takes a connection to the catalog. */
static json_t *read_report(needle_lake *lake, bool of_upkeep)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    char *text = NULL;
    if (!lake_ready(lake))
        return NULL;
    pthread_mutex_lock(&lock);
    if (lake_ready(lake))
        (of_upkeep ? needle_lake_backlog : needle_lake_stats)(lake, PROBE_TIMEOUT_MS, &text, NULL);
    pthread_mutex_unlock(&lock);
    json_t *report = text ? json_loads(text, 0, NULL) : NULL;
    needle_free(text);
    return report;
}

void lake_write_metrics(needle_lake *lake, needle__buf *out)
{
    static const metric_family family = {"needled_lake_ready", "gauge",
                                         "1 if the last probe reached the catalog and the store."};
    json_t *report = read_report(lake, false);
    metrics_write_family(out, &family);
    needle__buf_printf(out, "%s %d\n", family.name, ready);
    for (const figure *which = figures; report && which < figures + NEEDLE__COUNT(figures); which++) {
        const json_t *section = which->section ? json_object_get(report, which->section) : report;
        metrics_write_family(out, &which->family);
        if (!which->label)
            write_series(out, which, section);
        for (size_t i = 0; i < json_array_size(section); i++)
            write_series(out, which, json_array_get(section, i));
    }
    json_decref(report);
    report = read_report(lake, true);
    upkeep_write_metrics(report, out);
    json_decref(report);
}
