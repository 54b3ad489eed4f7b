/* An index that was copied or moved together with its lake.
 *
 * Fragments and the state name files by absolute URIs, and the registry says where the index lay when they
 * were written. If it is opened somewhere else, and the data is found at the same relative place there, then
 * some folder above both was moved as a whole. Every URI below that folder is then read as lying below the
 * new one, until the next build stores the new URIs. */
#ifndef NEEDLE_INDEX_READ_FIND_RELOCATION_H
#define NEEDLE_INDEX_READ_FIND_RELOCATION_H
#include "index/read/snapshot_internal.h"

/* Sets the `elsewhere` and `relocation` of a snapshot whose objects are loaded, and tells its fragments. */
needle_status needle__find_relocation(needle__snapshot *snapshot, const needle__control *control,
                                      needle_error *err);

#endif
