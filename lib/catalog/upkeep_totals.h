/* Reads the totals of garbage, pending erasures and recent writes, for the metrics of upkeep. */
#ifndef NEEDLE_CATALOG_UPKEEP_TOTALS_H
#define NEEDLE_CATALOG_UPKEEP_TOTALS_H

#include "catalog/records.h"

typedef struct {
    uint64_t garbage_parts, garbage_bytes;
    uint64_t pending_erasures;
    int64_t oldest_erasure_ms;
    /* Over recent commits; `written_bytes` includes `rewritten_bytes`. */
    uint64_t written_bytes, rewritten_bytes;
} needle__upkeep_totals;

needle_status needle__upkeep_totals_read(needle__records r, needle__upkeep_totals *out, needle_error *err);

#endif
