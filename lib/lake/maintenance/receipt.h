/* Receipts report how far an erasure has come: its rows are first hidden, then rewritten, and then destroyed.
 * Garbage collection records the last two stages through these functions. */
#ifndef NEEDLE_LAKE_MAINTENANCE_RECEIPT_H
#define NEEDLE_LAKE_MAINTENANCE_RECEIPT_H

#include "catalog/upkeep_totals.h"

/* Records the times of rewrites. Call it before deleting garbage, since only the garbage's records have those
 * times. */
needle_status needle__receipt_note_rewrites(needle__records r, needle_error *err);

/* Scrubs the catalog, and records as destroyed the erasures whose rows nothing holds any more. It adds their
 * number to *destroyed. Call it after deleting garbage. */
needle_status needle__receipt_note_destroyed(needle__records r, uint64_t *destroyed, needle_error *err);

#endif
