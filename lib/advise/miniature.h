/* A miniature is a few megabytes of a lake's rows, prepared and indexed in a temporary folder. Row groups
 * have a fixed size, so a lookup reads as much from a file of the miniature as it would from a file of the
 * whole lake. The real writer and the real lookup are measured, so no model of either can go out of date. */
#ifndef NEEDLE_ADVISE_MINIATURE_H
#define NEEDLE_ADVISE_MINIATURE_H

#include "advise/survey.h"

/* {0} is closed. */
typedef struct {
    const needle__workload *workload;
    needle_index_spec spec;
    const char *stand_in; /* NULL, or the column that the rows are sorted by because the key is no column */
    needle__arena arena;
    char *folder;
    uint64_t rows;
    uint64_t file_bytes;
    uint64_t *column_bytes; /* for each column of the table, its size in memory */
} needle__miniature;

/* What a lookup in the miniature reads from one file, and what one of its rows takes to store. */
typedef struct {
    double requests, bytes;
    double row_bytes;
} needle__trial;

/* Copies rows of the files that the workload's keys lie in, sorted by the key of `spec` unless that is
 * `derived`. `rows` stays 0 if no key has any. The arguments must outlive the miniature, which the caller
 * closes after a failure too. */
needle_status needle__miniature_open(needle__miniature *miniature, const needle__workload *workload,
                                     const needle_index_spec *spec, bool derived, const char *temp_dir,
                                     needle_error *err);
void needle__miniature_close(needle__miniature *miniature); /* removes its folder */

/* Each may be called once, in this order. */
needle_status needle__miniature_try_prepared(needle__miniature *miniature, needle__trial *out,
                                             needle_error *err);
needle_status needle__miniature_try_included(needle__miniature *miniature, const char *const *columns,
                                             size_t count, needle__trial *out, needle_error *err);

#endif
