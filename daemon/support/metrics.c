#include "support/metrics.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/memory.h"
#include "support/small_file.h"
#include "support/threads.h"
#include "support/words.h"

static const metric_family families[METRIC_REFUSED_WORKERS] = {
    [METRIC_CONNECTIONS] = {"needled_connections", "gauge", "Open connections."},
    [METRIC_CONNECTIONS_MAX] = {"needled_connections_max", "gauge", "The max_connections setting."},
    [METRIC_CONNECTIONS_DROPPED] = {"needled_connections_dropped_total", "counter",
                                    "Connections closed because the client was slow or silent."},
    [METRIC_WORKERS_BUSY] = {"needled_workers_busy", "gauge", "Requests that hold a worker."},
    [METRIC_WORKERS_MAX] = {"needled_workers_max", "gauge", "The workers setting."},
    [METRIC_SQL_BUSY] = {"needled_sql_workers_busy", "gauge", "SQL queries that are running."},
    [METRIC_SQL_MAX] = {"needled_sql_workers_max", "gauge", "The sql_workers setting."},
    [METRIC_REQUESTS_QUEUED] = {"needled_requests_queued", "gauge", "Requests that wait for a worker."},
    [METRIC_REPLY_BYTES] = {"needled_reply_bytes_total", "counter", "Bytes of reply bodies."},
    [METRIC_REPLY_MEMORY] = {"needled_reply_memory_bytes", "gauge", "Rows held in replies not yet sent."},
    [METRIC_INGEST_MEMORY] = {"needled_ingest_memory_bytes", "gauge", "Bodies of /api/ingest that are held."},
    [METRIC_TENANTS] = {"needled_tenants", "gauge", "Tenants whose usage is kept."},
    [METRIC_TENANTS_FORGOTTEN] = {"needled_tenants_forgotten_total", "counter",
                                  "Idle tenants whose usage made room for another's."},
    [METRIC_LOG_LINES_DROPPED] = {"needled_log_lines_dropped_total", "counter",
                                  "Log lines lost because their reader fell behind."},
    [METRIC_START_TIME] = {"process_start_time_seconds", "gauge", "When the process started, since 1970."},
};

static const uint64_t bounds_us[] = {100,   250,    500,    1000,   2500,    5000,    10000,   25000,
                                     50000, 100000, 250000, 500000, 1000000, 2500000, 10000000};

/* Far more than the routes, statuses and error codes can combine into. */
enum { MAX_PATHS = 64, MAX_OUTCOMES = 64 };

typedef struct {
    unsigned status;
    const char *error;
    uint64_t count;
} outcome;

typedef struct {
    const char *path;
    outcome outcomes[MAX_OUTCOMES];
    uint64_t buckets[NEEDLE__COUNT(bounds_us) + 1];
    uint64_t total_us;
} path_counts;

static _Atomic int64_t values[METRIC_COUNT];
static pthread_mutex_t paths_lock = PTHREAD_MUTEX_INITIALIZER;
static path_counts paths[MAX_PATHS + 1]; /* in order of first use */

int64_t metric_add(metric which, int64_t change)
{
    return atomic_fetch_add_explicit(&values[which], change, memory_order_relaxed) + change;
}

void metrics_count_request(const char *path, unsigned status, const char *error, uint64_t duration_us)
{
    size_t bucket = 0, at = 0, slot = 0;
    while (bucket < NEEDLE__COUNT(bounds_us) && duration_us > bounds_us[bucket])
        bucket++;
    error = error ? error : "";

    pthread_mutex_lock(&paths_lock);
    while (at < MAX_PATHS - 1 && paths[at].path && strcmp(paths[at].path, path) != 0)
        at++;
    path_counts *counts = &paths[at];
    outcome *seen = counts->outcomes;
    while (slot < MAX_OUTCOMES - 1 && seen[slot].count > 0 &&
           (seen[slot].status != status || strcmp(seen[slot].error, error) != 0))
        slot++;
    seen[slot] = (outcome){status, error, seen[slot].count + 1};
    counts->path = path;
    counts->buckets[bucket]++;
    counts->total_us += duration_us;
    pthread_mutex_unlock(&paths_lock);
}

void metrics_write_family(needle__buf *out, const metric_family *family)
{
    needle__buf_printf(out, "# HELP %s %s\n# TYPE %s %s\n", family->name, family->help, family->name,
                       family->type);
}

static void write_outcomes(needle__buf *out)
{
    static const metric_family family = {"needled_requests_total", "counter",
                                         "Requests by route, HTTP status and error code."};
    metrics_write_family(out, &family);
    for (const path_counts *counts = paths; counts->path; counts++) {
        for (size_t i = 0; i < MAX_OUTCOMES && counts->outcomes[i].count > 0; i++) {
            const outcome *seen = &counts->outcomes[i];
            needle__buf_printf(out, "%s{route=\"%s\",code=\"%u\",error=\"%s\"} %" PRIu64 "\n", family.name,
                               counts->path, seen->status, seen->error, seen->count);
        }
    }
}

static void write_durations(needle__buf *out)
{
    static const metric_family family = {"needled_request_duration_seconds", "histogram",
                                         "Time from a whole request to its reply, queueing included."};
    metrics_write_family(out, &family);
    for (const path_counts *counts = paths; counts->path; counts++) {
        uint64_t total = 0;
        for (size_t i = 0; i < NEEDLE__COUNT(counts->buckets); i++) {
            total += counts->buckets[i];
            needle__buf_printf(out, "%s_bucket{route=\"%s\",le=\"", family.name, counts->path);
            if (i < NEEDLE__COUNT(bounds_us))
                needle__buf_printf(out, "%g\"} %" PRIu64 "\n", (double)bounds_us[i] / 1e6, total);
            else
                needle__buf_printf(out, "+Inf\"} %" PRIu64 "\n", total);
        }
        needle__buf_printf(out, "%s_sum{route=\"%s\"} %.6f\n%s_count{route=\"%s\"} %" PRIu64 "\n",
                           family.name, counts->path, (double)counts->total_us / 1e6, family.name,
                           counts->path, total);
    }
}

static void write_refusals(needle__buf *out)
{
    static const metric_family family = {"needled_tenant_refusals_total", "counter",
                                         "Requests that got 429, by the limit that their tenant met."};
    static const char *const limits[METRIC_COUNT] = {
        [METRIC_REFUSED_WORKERS] = "workers",         [METRIC_REFUSED_SQL_WORKERS] = "sql_workers",
        [METRIC_REFUSED_CONNECTIONS] = "connections", [METRIC_REFUSED_LOOKUPS] = "lookups",
        [METRIC_REFUSED_INGEST] = "ingest_bytes",     [METRIC_REFUSED_MEMORY] = "memory"};
    metrics_write_family(out, &family);
    for (size_t i = NEEDLE__COUNT(families); i < METRIC_COUNT; i++)
        needle__buf_printf(out, "%s{limit=\"%s\"} %" PRId64 "\n", family.name, limits[i],
                           atomic_load(&values[i]));
}

static void write_library_counters(needle__buf *out)
{
    needle_counters now = {.struct_size = sizeof now};
    if (needle_counters_read(&now, NULL) != NEEDLE_OK)
        return;
    const struct {
        const char *name, *help;
        uint64_t value;
    } counters[] = {
        {"needled_store_requests_total", "Requests to object stores, for lakes and indexes.",
         now.store_requests},
        {"needled_store_received_bytes_total", "Bytes of those requests' replies.", now.store_bytes_received},
        {"needled_store_sent_bytes_total", "Bytes of those requests' bodies.", now.store_bytes_sent},
        {"needled_store_hedges_total", "Requests that repeated an unusually slow one.", now.store_hedges},
        {"needled_disk_cache_hits_total", "Reads that the disk cache served.", now.disk_cache_hits},
        {"needled_block_cache_hits_total", "Blocks of pages that were found in memory.",
         now.block_cache_hits},
        {"needled_row_cache_hits_total", "Times that a key's rows of a file were cached.",
         now.row_cache_hits},
        {"needled_row_cache_misses_total", "Times that they were not.", now.row_cache_misses},
    };
    for (size_t i = 0; i < NEEDLE__COUNT(counters); i++) {
        metrics_write_family(out, &(metric_family){counters[i].name, "counter", counters[i].help});
        needle__buf_printf(out, "%s %" PRIu64 "\n", counters[i].name, counters[i].value);
    }
}

static void write_process(needle__buf *out)
{
    static const metric_family cpu = {"process_cpu_seconds_total", "counter", "User and system CPU time."};
    static const metric_family memory = {"process_resident_memory_bytes", "gauge", "Resident memory."};
    static const metric_family build = {"needled_build_info", "gauge",
                                        "Always 1; the label gives the version."};

    struct timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    metrics_write_family(out, &cpu);
    needle__buf_printf(out, "%s %lld.%06ld\n", cpu.name, (long long)used.tv_sec, used.tv_nsec / 1000);

    needle__buf pages = {0}; /* the total, then the resident ones */
    needle_error ignored;
    const char *resident = small_file_read("/proc/self/statm", &pages, &ignored)
                               ? strchr(needle__buf_string(&pages), ' ')
                               : NULL;
    if (resident) {
        metrics_write_family(out, &memory);
        needle__buf_printf(out, "%s %lld\n", memory.name,
                           strtoll(resident, NULL, 10) * sysconf(_SC_PAGESIZE));
    }
    needle__buf_release(&pages);

    metrics_write_family(out, &build);
    needle__buf_printf(out, "%s{version=\"%s\"} 1\n", build.name, needle_version());
}

void metrics_write(needle__buf *out)
{
    pthread_mutex_lock(&paths_lock);
    write_outcomes(out);
    write_durations(out);
    pthread_mutex_unlock(&paths_lock);
    for (size_t i = 0; i < NEEDLE__COUNT(families); i++) {
        metrics_write_family(out, &families[i]);
        needle__buf_printf(out, "%s %" PRId64 "\n", families[i].name, atomic_load(&values[i]));
    }
    write_refusals(out);
    write_library_counters(out);
    write_process(out);
}
