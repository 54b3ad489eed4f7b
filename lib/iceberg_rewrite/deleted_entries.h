/* Finds the keys of an erasure in what manifests record about files that have left the table. Such an entry
 * keeps the file's partition values and, if another engine wrote it, the file's bounds. */
#ifndef NEEDLE_ICEBERG_REWRITE_DELETED_ENTRIES_H
#define NEEDLE_ICEBERG_REWRITE_DELETED_ENTRIES_H

#include "iceberg_rewrite/holders.h"

/* Sets *found if a deleted entry of the snapshot, which may be NULL, has a key as a bound or as a partition
 * value. A key of several columns is never found. Each manifest is read once, and then has a verdict. */
needle_status needle__ice_deleted_entries_search(needle__ice_holders *holders, const json_t *snapshot,
                                                 bool *found, needle_error *err);

#endif
