/* Reads the logs in which Spark records which files of a folder are committed. The output of failed,
 * running or overwritten jobs lies beside those files, and must not be indexed.
 *
 * A streaming sink writes `_spark_metadata/N` for each batch. That file has a line with a version, and
 * then a line of JSON for each data file. From time to time the sink writes `N.compact` instead, which
 * repeats all earlier batches.
 *
 * Databricks writes `_started_ID` into each folder of a job, and the job's files have `-tid-ID-` in their
 * names. At the end it writes `_committed_ID`, which lists the files that the job `added` and `removed`. */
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
