/* One ingest, from its options to its commit. Each format's reader stages rows in it. */
#ifndef NEEDLE_INGEST_FILES_LOAD_H
#define NEEDLE_INGEST_FILES_LOAD_H

#include <needle/ingest.h>

#include "ingest/files/bad_rows.h"
#include "ingest/files/input.h"
#include "ingest/rows/intake.h"
#include "lake/write/idempotency.h"
#include "lake/write/staging.h"

typedef struct {
    needle_ingest_options options; /* with defaults filled in */
    needle_lake *lake;
    needle__control control;
    needle__arena arena;
    needle__access access;
    needle__intake intake;
    needle__bad_rows bad_rows;
    int64_t now_ms;
    char id[80]; /* of the commit; empty without an idempotency key */
    needle__idempotency retry;
    needle__staging *staging;
    uint64_t rows;
    uint64_t bytes_read, bytes_expected;
    bool named; /* the catalog may name the staged parts, so they must stay */
    bool succeeded;
} needle__load;

/* The caller closes `load`, also after a failure. */
needle_status needle__load_open(needle__load *load, needle_lake *lake, const char *table,
                                const needle_ingest_options *opts, needle_error *err);

/* Stages a batch of `stored` whose rows have passed the intake's check and
 * needle__computed_columns_fill_batch(). */
needle_status needle__load_add(needle__load *load, const needle__column *batch, needle_error *err);
needle_status needle__load_commit(needle__load *load, char **report, needle_error *err);
void needle__load_close(needle__load *load);

/* The readers. Their errors leave it to the caller to name the input. */
needle_status needle__load_text(needle__load *load, needle__input *input, needle_ingest_format format,
                                needle_error *err);
needle_status needle__load_arrow(needle__load *load, struct ArrowArrayStream *rows, needle_error *err);

#endif
