/* Describing the keys and dimensions of a snapshot to its queries: their names, their types, and how their
 * values come from the table's columns. */
#ifndef NEEDLE_INDEX_READ_KEY_SOURCES_H
#define NEEDLE_INDEX_READ_KEY_SOURCES_H

#include "index/read/snapshot_internal.h"

/* Completes the snapshot's `sources`, `paths` and `table`, once it has its schema and its plain columns. */
needle_status needle__snapshot_describe_keys(needle__snapshot *snapshot, needle_error *err);

#endif
