/* What the catalog records of how far each view has come, in the transactions that change parts.
 *
 * A view has a cursor for each partition of its source: its parts there hold the results for the rows that
 * were committed up to that number. A *loss* says that rows of some packing keys have since left the
 * partition, other than by compaction. It stays until a commit of the view has recomputed those keys. */
#ifndef NEEDLE_CATALOG_VIEW_RECORDS_H
#define NEEDLE_CATALOG_VIEW_RECORDS_H

#include "catalog/db.h"

/* In a statement on needle_parts: the first commit that hid some of a part's rows, or of the rows that they
 * were computed from. Erasures from then on wait for the part to be destroyed. */
#define NEEDLE__MASKED_SINCE                                                                   \
    "COALESCE((SELECT min(since_seq) FROM needle_view_losses l WHERE l.view_id = table_id AND" \
    " l.partition_ms = needle_parts.partition_ms), masked_seq)"

/* Records a loss for each view of a live part's table. With `tenants` empty, it is of all the part's keys. */
needle_status needle__view_record_loss(needle__db *db, uint64_t seq, int64_t part, needle__bytes tenants,
                                       needle_error *err);

typedef struct {
    int64_t view_id;
    int64_t partition;
    uint64_t from, to;
} needle__view_advance;

/* A needle__commit's `also`, with a needle__view_advance as its context: moves the cursor, and forgets the
 * losses up to there. It conflicts unless the cursor stands at `from`. */
needle_status needle__view_record_advance(void *advance, needle__db *db, uint64_t seq, int64_t ms,
                                          needle_error *err);

needle_status needle__view_records_forget(needle__db *db, int64_t view_id, needle_error *err);

/* A needle__commit's `also`, with the needle__part of a view that it removes as its context: records a loss
 * of all that part's keys. See view_records.h. */
needle_status needle__view_record_lost_results(void *part, struct needle__db *db, uint64_t seq, int64_t ms,
                                               needle_error *err);

#endif
