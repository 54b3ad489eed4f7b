/* Making an update's included objects from the lake. It follows the scan that wrote a fragment, because that
 * fragment tells which schemas the files have, and which versions of them to read. */
#ifndef NEEDLE_INDEX_BUILD_INCLUDED_SCAN_H
#define NEEDLE_INDEX_BUILD_INCLUDED_SCAN_H

#include "index/build/update.h"

/* Reads the included columns of the fragment's files from `store`, without deleted rows and forgotten keys.
 * `marks` has an item for each file. */
needle_status needle__included_scan(needle__update *update, needle_store *store, needle__fragment *fragment,
                                    const needle__mark *marks, needle_error *err);

#endif
