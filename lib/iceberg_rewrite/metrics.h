/* Collects the column statistics that a manifest keeps of one data file, which Iceberg calls metrics. The
 * table's properties `write.metadata.metrics.*` say which columns get counts, and which get bounds. */
#ifndef NEEDLE_ICEBERG_REWRITE_METRICS_H
#define NEEDLE_ICEBERG_REWRITE_METRICS_H

#include <needle/writer.h>

#include "column/column.h"
#include "iceberg_writer/writer.h"

/* {0} is empty. */
typedef struct {
    needle__buf leaves; /* in the order of the file's leaf columns */
    needle__buf splits; /* int64 offsets of row groups */
    /* Where the last page was. */
    const char *column;
    uint64_t group;
    size_t leaf;
} needle__ice_metrics;

/* `schema` must outlive the metrics. Release them after a failure too. */
needle_status needle__ice_metrics_init(needle__ice_metrics *metrics, const needle__ice_version *version,
                                       const needle__field *schema, needle_error *err);
needle_status needle__ice_metrics_add(needle__ice_metrics *metrics, const needle__column *batch,
                                      needle_error *err);

/* The Parquet writer's `on_page`, whose context is the metrics. */
int needle__ice_metrics_page(void *context, const needle_page *page);

/* Sets the columns and the split offsets of `file`, which then live in `arena`. */
needle_status needle__ice_metrics_finish(needle__ice_metrics *metrics, needle__arena *arena,
                                         needle__ice_file *file, needle_error *err);
void needle__ice_metrics_release(needle__ice_metrics *metrics);

#endif
