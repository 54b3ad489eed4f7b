/* The logs in which Spark says which files of a folder count. What failed, running or overwritten jobs wrote
 * lies beside those files.
 *
 * A streaming sink writes `_spark_metadata/N` for each batch: a line with a version, and a line of JSON for
 * each file. Now and then it writes `N.compact` instead, which repeats all earlier batches.
 *
 * Databricks writes `_started_ID` into each folder of a job, whose files have `-tid-ID-` in their names, and
 * at the end `_committed_ID`, which lists the files that the job `added` and `removed`. */
#ifndef NEEDLE_SOURCE_DIRECTORY_SPARK_LOG_H
#define NEEDLE_SOURCE_DIRECTORY_SPARK_LOG_H

#include "source/source.h"

#define NEEDLE__SINK_LOG "_spark_metadata"

/* Whether a path may be that of a file of either kind of log. */
bool needle__spark_log_has(const char *path);

/* Removes the files that the logs do not count, with a warning. `logs` is a series of such URIs. */
needle_status needle__spark_log_apply(needle__source *source, needle__bytes logs, needle_store *store,
                                      const needle__control *control, needle_error *err);

#endif
