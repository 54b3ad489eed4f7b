/* The Parquet files that prepare reads, and their one schema. Footers are read first, so that a file that
 * does not fit is refused before any work is done. */
#ifndef NEEDLE_PREPARE_INPUTS_H
#define NEEDLE_PREPARE_INPUTS_H

#include "prepare/lossless.h"

typedef struct {
    const needle__source_file *file;
    needle__identity identity; /* of the version whose footer was read */
    const char *folder;        /* its Hive folders, spelled as in its path; for the caller to fill */
    needle__lossless_findings findings;
} needle__prepare_input;

typedef struct {
    needle__prepare_input *items; /* at least one; files without rows are left out if any has some */
    size_t count;
    needle__field *schema;
    bool retyped; /* the schema is not that of the first file */
} needle__prepare_inputs;

typedef needle_status (*needle__footer_fn)(needle__prepare_job *job, const needle__footer *footer,
                                           needle_error *err);

/* Counts the files in the job, types their Hive folders, and shows each footer to `visit`. The result lives
 * in the job's arena. */
needle_status needle__prepare_survey(needle__prepare_job *job, const needle__source *source,
                                     needle__footer_fn visit, needle__prepare_inputs *out, needle_error *err);

/* Chooses the columns of a file that no Hive folder outranks, and of those the `wanted` ones unless that is
 * NULL. */
needle_status needle__prepare_select(const needle__prepare_job *job, const needle__source_file *file,
                                     const bool *wanted, needle__scan *scan, needle_error *err);

#endif
