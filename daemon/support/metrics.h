/* Counters, gauges and latencies, in Prometheus' text format. Anyone may read them, so no label ever comes
 * from a request. Any thread may call these. */
#ifndef NEEDLE_DAEMON_SUPPORT_METRICS_H
#define NEEDLE_DAEMON_SUPPORT_METRICS_H

#include "base/buf.h"

/* Each series has a row in metrics.c. */
typedef enum {
    METRIC_CONNECTIONS,
    METRIC_CONNECTIONS_MAX,
    METRIC_CONNECTIONS_DROPPED,
    METRIC_WORKERS_BUSY,
    METRIC_WORKERS_MAX,
    METRIC_SQL_BUSY,
    METRIC_SQL_MAX,
    METRIC_REQUESTS_QUEUED,
    METRIC_REPLY_BYTES,
    METRIC_REPLY_MEMORY,
    METRIC_INGEST_MEMORY,
    METRIC_TENANTS,
    METRIC_TENANTS_FORGOTTEN,
    METRIC_LOG_LINES_DROPPED,
    METRIC_START_TIME,
    /* One family, with a label for the limit that a tenant met. */
    METRIC_REFUSED_WORKERS,
    METRIC_REFUSED_SQL_WORKERS,
    METRIC_REFUSED_CONNECTIONS,
    METRIC_REFUSED_LOOKUPS,
    METRIC_REFUSED_INGEST,
    METRIC_REFUSED_MEMORY,
    METRIC_COUNT
} metric;

typedef struct {
    const char *name;
    const char *type;
    const char *help;
} metric_family;

int64_t metric_add(metric which, int64_t change); /* returns the new value */

/* Counts a request. `path` and `error`, which is NULL for a success, are static strings. */
void metrics_count_request(const char *path, unsigned status, const char *error, uint64_t duration_us);

void metrics_write(needle__buf *out);

/* Writes the heading of a metric family, for code that keeps series of its own. */
void metrics_write_family(needle__buf *out, const metric_family *family);

#endif
