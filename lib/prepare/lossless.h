/* Reads input files so that the output loses nothing: variants keep their binary form, and INT96
 * timestamps keep every digit. */
#ifndef NEEDLE_PREPARE_LOSSLESS_H
#define NEEDLE_PREPARE_LOSSLESS_H

#include "parquet/scan.h"
#include "prepare/job.h"

/* What the survey of one file has found. */
typedef struct {
    /* A flag for each leaf, or NULL if the file has no INT96 column that could hold nanoseconds. */
    bool *has_nanoseconds;
} needle__lossless_findings;

/* Surveys a file, and then adjusts `scan` as needle__lossless_adjust() does. */
needle_status needle__lossless_survey(needle__prepare_job *job, const char *uri, needle__scan *scan,
                                      needle__lossless_findings *out, needle_error *err);

/* Adjusts the schema of a scan by the findings. Call it before the scan's columns are chosen. */
needle_status needle__lossless_adjust(needle__prepare_job *job, const needle__lossless_findings *findings,
                                      needle__scan *scan, needle_error *err);

#endif
