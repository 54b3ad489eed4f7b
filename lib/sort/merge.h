/* Merges sorted streams of batches into one sorted stream. It holds one batch of each input, and two
 * batches of its own. */
#ifndef NEEDLE_SORT_MERGE_H
#define NEEDLE_SORT_MERGE_H

#include "column/arrow.h"
#include "sort/order.h"

/* Takes over `count` inputs of one schema, at least one, and closes them also on failure. Ties come in the
 * order of the inputs. Batches hold about `batch_bytes`, or less. `order` and the first input's schema must
 * outlive the merge. The caller calls out->close. */
needle_status needle__merge_rows(const needle__batches *inputs, size_t count, const needle__row_order *order,
                                 size_t batch_bytes, needle__batches *out, needle_error *err);

#endif
