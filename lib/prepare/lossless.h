/* Reading input files so that the output loses nothing: with variants in their binary form, and with every
 * digit of an INT96. */
#ifndef NEEDLE_PREPARE_LOSSLESS_H
#define NEEDLE_PREPARE_LOSSLESS_H

#include "parquet/scan.h"
#include "prepare/job.h"

/* What a first look at one file has found. */
typedef struct {
    bool *has_nanoseconds; /* for each leaf; NULL if the file has no INT96 that could */
} needle__lossless_findings;

/* The first look. It also does what needle__lossless_adjust() does. */
needle_status needle__lossless_survey(needle__prepare_job *job, const char *uri, needle__scan *scan,
                                      needle__lossless_findings *out, needle_error *err);

/* Adjusts the schema of a scan, before its columns are chosen. */
needle_status needle__lossless_adjust(needle__prepare_job *job, const needle__lossless_findings *findings,
                                      needle__scan *scan, needle_error *err);

#endif
