/* Finding out whether an index was copied or moved together with its lake.
 *
 * Fragments and the state name files by absolute URIs, and the registry says where the index lay when
 * those were written. If the index is opened somewhere else, and the data is found at the same relative
 * place there, then some folder above both was moved as a whole. Every URI below the old folder is then
 * read as lying below the new folder, until the next build stores the new URIs. */
#ifndef NEEDLE_INDEX_READ_FIND_RELOCATION_H
#define NEEDLE_INDEX_READ_FIND_RELOCATION_H

#include "index/read/snapshot_internal.h"

/* Sets the members `elsewhere` and `relocation` of a snapshot whose objects are loaded, and passes the
 * relocation on to its fragments. */
needle_status needle__find_relocation(needle__snapshot *snapshot, const needle__control *control,
                                      needle_error *err);

#endif
