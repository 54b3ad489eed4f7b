/* Telling a retry of a commit from another commit under the same id.
 *
 * A commit whose caller chose its id records a digest: the sum of a hash of each row, which depends neither
 * on their order nor on how they were batched or encoded. Nulls do not count, nor does the width of a number,
 * so a retry still matches after a column was added or widened. */
#ifndef NEEDLE_LAKE_WRITE_IDEMPOTENCY_H
#define NEEDLE_LAKE_WRITE_IDEMPOTENCY_H

#include "catalog/catalog.h"
#include "column/column.h"

/* {0} stands for a commit with no id of its caller's, for which the functions do nothing. */
typedef struct {
    const needle__table_def *table;
    needle__commit_landed landed;
    int64_t now_ms;      /* of the first try, so that a time window admits the same rows again */
    int32_t last_column; /* the highest field id at the first try */
    uint64_t seed;
    uint64_t sum;
    char digest[NEEDLE__DIGEST_SIZE];
} needle__idempotency;

/* Looks for an earlier commit with this id. `secret` seeds the hashes: without it, the digest cannot confirm
 * a guess at an erased row. The table must outlive *out. */
needle_status needle__idempotency_open(needle__catalog *catalog, const needle__table_def *table,
                                       const char *id, const char *secret, needle__idempotency *out,
                                       const needle__control *control, needle_error *err);

/* Whether the id has landed with no digest, as in release 0.1.0. The rows then need not be read. */
static inline bool needle__idempotency_is_unverifiable(const needle__idempotency *idempotency)
{
    return idempotency->landed.seq != 0 && !idempotency->landed.digest[0];
}

/* Takes a batch of the table's `stored`. */
void needle__idempotency_add(needle__idempotency *idempotency, const needle__column *batch);

/* Counts the parts that `commit` removes, and sets its digest. NEEDLE_EINVAL if its id has landed with
 * another. */
needle_status needle__idempotency_finish(needle__idempotency *idempotency, needle__commit *commit,
                                         needle_error *err);

#endif
