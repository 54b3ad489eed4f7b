/* A part's side object: an index fragment that holds that one file, with its map and its postings. The keys
 * are lookup keys, or (packing key, lookup key) where those differ, and then the packing key is a dimension.
 *
 * Open ones are kept in a pool of fixed size. A remote one is mirrored only in memory, so that an erased key
 * leaves no copy on a reader's disk. */
#ifndef NEEDLE_LAKE_STATE_SIDECAR_H
#define NEEDLE_LAKE_STATE_SIDECAR_H

#include "index/format/fragment.h"
#include "index/format/posting.h"
#include "lake/state/lake.h"
#include "lake/state/sidecar_pool.h"

/* Reads nothing from a remote store yet. The caller releases *out. */
needle_status needle__sidecar_acquire(needle_lake *lake, const needle__part *part, needle__sidecar **out,
                                      needle_error *err);

/* Adds what loading will read, so that many remote ones take one round trip. */
void needle__sidecar_want(const needle__sidecar *sidecar, needle__object_wave *wave);
needle_status needle__sidecar_load(needle__sidecar *sidecar, const needle__part *part,
                                   const needle__control *control, needle_error *err);

/* The rows of a key in one of a loaded side's tables of postings, masked ones too. They live in `arena`.
 * Call needle__object_confirm() on the side's object before you rely on them. */
needle_status needle__sidecar_find(const needle__sidecar *sidecar, size_t table, needle__bytes key,
                                   needle__arena *arena, needle__row_ranges *out,
                                   const needle__control *control, needle_error *err);

#endif
