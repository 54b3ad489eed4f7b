/* Lists the Parquet files that prepare reads, and finds their common schema. All footers are read first,
 * so that a file that does not fit is refused before any work is done. */
#ifndef NEEDLE_PREPARE_INPUTS_H
#define NEEDLE_PREPARE_INPUTS_H

#include "prepare/lossless.h"

typedef struct {
    const needle__source_file *file;
    needle__identity identity; /* of the version whose footer was read */
    uint64_t rows;
    const char *folder; /* its Hive folders, spelled as in its path; for the caller to fill */
    needle__lossless_findings findings;
} needle__prepare_input;

typedef struct {
    /* At least one file. Files without rows are left out, if any file has rows. */
    needle__prepare_input *items;
    size_t count;
    needle__field *schema;
    bool retyped; /* the schema is not that of the first file */
} needle__prepare_inputs;

typedef needle_status (*needle__footer_fn)(needle__prepare_job *job, const needle__footer *footer,
                                           needle_error *err);

/* Reads every footer and hands it to `visit`. It also adds the files to the job's counts, and finds the
 * types of their Hive partition columns. The result lives in the job's arena. */
needle_status needle__prepare_survey(needle__prepare_job *job, const needle__source *source,
                                     needle__footer_fn visit, needle__prepare_inputs *out, needle_error *err);

/* Chooses the columns that `scan` reads from a file. A column is left out if a Hive folder gives its
 * value, or if `wanted` is not NULL and is false for it. */
needle_status needle__prepare_select(const needle__prepare_job *job, const needle__source_file *file,
                                     const bool *wanted, needle__scan *scan, needle_error *err);

#endif
