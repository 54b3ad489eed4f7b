/* What garbage collection records for erasures' receipts. */
#ifndef NEEDLE_LAKE_MAINTENANCE_RECEIPT_H
#define NEEDLE_LAKE_MAINTENANCE_RECEIPT_H

#include "catalog/upkeep_totals.h"

/* Before it deletes anything: the times of rewrites, which only the garbage's own records tell. */
needle_status needle__receipt_note_rewrites(needle__records r, needle_error *err);

/* Afterwards: those that nothing holds any more are destroyed, once the catalog is scrubbed. Adds to the
 * count. */
needle_status needle__receipt_note_destroyed(needle__records r, uint64_t *destroyed, needle_error *err);

#endif
