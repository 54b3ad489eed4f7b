/* The catalog's records of erasures, damage, retention periods, garbage and uploads. Lists live in the arena.
 */
#ifndef NEEDLE_CATALOG_UPKEEP_TOTALS_H
#define NEEDLE_CATALOG_UPKEEP_TOTALS_H

#include "catalog/records.h"

typedef struct {
    uint64_t garbage_parts, garbage_bytes;
    uint64_t pending_erasures;
    int64_t oldest_erasure_ms;
    uint64_t written_bytes, rewritten_bytes; /* in recent commits; the first includes the second */
} needle__upkeep_totals;

needle_status needle__upkeep_totals_read(needle__records r, needle__upkeep_totals *out, needle_error *err);

#endif
