/* Tells a retry of a commit from a different commit that reuses the same id.
 *
 * A commit whose caller chose its id records a digest, which is the sum of a hash of each row. The digest
 * depends neither on the order of the rows nor on how they were batched or encoded. Nulls and the widths of
 * numbers do not count, so a retry still matches after a column was added or widened. */
#ifndef NEEDLE_LAKE_WRITE_IDEMPOTENCY_H
#define NEEDLE_LAKE_WRITE_IDEMPOTENCY_H

#include "catalog/catalog.h"
#include "column/column.h"

/* {0} stands for a commit whose caller chose no id. The functions then do nothing. */
typedef struct {
    const needle__table_def *table;
    needle__commit_landed landed;
    int64_t now_ms;      /* the time of the first try, so that a time window admits the same rows again */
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

/* Adds a batch of the table's `stored` columns to the digest. */
void needle__idempotency_add(needle__idempotency *idempotency, const needle__column *batch);

/* Adds the parts that `commit` removes to the digest, and sets commit->digest. Returns NEEDLE_EINVAL if the
 * commit's id has landed with another digest. */
needle_status needle__idempotency_finish(needle__idempotency *idempotency, needle__commit *commit,
                                         needle_error *err);

#endif
