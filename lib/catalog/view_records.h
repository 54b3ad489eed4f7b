/* Records how far each view has come, inside the transactions that change parts.
 *
 * A view has a cursor for each partition of its source. The view's parts in that partition hold the results
 * for the rows that were committed up to the cursor's sequence number. A *loss* records that rows of some
 * packing keys have since left the partition, other than by compaction. The loss stays until a commit of the
 * view has recomputed those keys. */
#ifndef NEEDLE_CATALOG_VIEW_RECORDS_H
#define NEEDLE_CATALOG_VIEW_RECORDS_H

#include "catalog/db.h"

/* An SQL expression for statements on needle_parts. It gives the first commit that hid some of a part's rows,
 * or some of the rows that those were computed from. Erasures from that commit on wait until the part is
 * destroyed. */
#define NEEDLE__MASKED_SINCE                                                                   \
    "COALESCE((SELECT min(since_seq) FROM needle_view_losses l WHERE l.view_id = table_id AND" \
    " l.partition_ms = needle_parts.partition_ms), masked_seq)"

/* Records a loss in each view of a live part's table. If `tenants` is empty, the loss covers all of the
 * part's packing keys. */
needle_status needle__view_record_loss(needle__db *db, uint64_t seq, int64_t part, needle__bytes tenants,
                                       needle_error *err);

typedef struct {
    int64_t view_id;
    int64_t partition;
    uint64_t from, to;
} needle__view_advance;

/* Moves a view's cursor, and forgets the losses up to the new position. Pass it as a commit's `also`, with a
 * needle__view_advance as the context. The commit conflicts unless the cursor stands at `from`. */
needle_status needle__view_record_advance(void *advance, needle__db *db, uint64_t seq, int64_t ms,
                                          needle_error *err);

needle_status needle__view_records_forget(needle__db *db, int64_t view_id, needle_error *err);

/* Records a loss of all the packing keys of a view's part. Pass it as the `also` of the commit that removes
 * the part, with the needle__part as the context. */
needle_status needle__view_record_lost_results(void *part, struct needle__db *db, uint64_t seq, int64_t ms,
                                               needle_error *err);

#endif
