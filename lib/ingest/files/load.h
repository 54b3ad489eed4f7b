/* A load is the state of one ingest, from its options to its commit. The loader of each format, in
 * load_text.c or load_arrow.c, adds batches of rows to it. The load stages them, which means that it sorts
 * them and writes them as parts, and then commits all the parts at once. */
#ifndef NEEDLE_INGEST_FILES_LOAD_H
#define NEEDLE_INGEST_FILES_LOAD_H

#include <needle/ingest.h>

#include "ingest/files/bad_rows.h"
#include "ingest/files/input.h"
#include "ingest/rows/row_validator.h"
#include "lake/write/idempotency.h"
#include "lake/write/staging.h"

typedef struct {
    needle_ingest_options options; /* with defaults filled in */
    needle_lake *lake;
    needle__control control;
    needle__arena arena;
    needle__access access;
    needle__row_validator validator;
    needle__bad_rows bad_rows;
    int64_t now_ms;
    char id[80]; /* the commit's id; empty without an idempotency key */
    needle__idempotency retry;
    needle__staging *staging;
    uint64_t rows;
    uint64_t bytes_read, bytes_expected;
    bool maybe_committed; /* the catalog may name the staged parts, so they must stay */
    bool succeeded;
} needle__load;

/* Checks the options and the writer's access to the table. The caller closes `load`, also after a failure. */
needle_status needle__load_open(needle__load *load, needle_lake *lake, const char *table,
                                const needle_ingest_options *opts, needle_error *err);

/* Stages a batch of `stored`. Its rows must have passed needle__row_validator_check() and
 * needle__computed_columns_fill_batch(). */
needle_status needle__load_add(needle__load *load, const needle__column *batch, needle_error *err);

/* Commits the staged rows. Unless `report` is NULL, it receives JSON text that the caller frees. */
needle_status needle__load_commit(needle__load *load, char **report, needle_error *err);

/* Also deletes the staged parts, unless they may have been committed. */
void needle__load_close(needle__load *load);

#endif
