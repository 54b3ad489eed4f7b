/* Recognising files that the index has already read under another URI, so that a moved lake is not scanned
 * again.
 *
 * A new file is paired with the leaving file whose URI has the longest ending in common with its own. The
 * two are the same file if their checksums are equal. When the data as a whole has moved, an equal time or
 * tag is enough, as it is for a file that stays in place. */
#ifndef NEEDLE_INDEX_BUILD_MOVED_FILES_H
#define NEEDLE_INDEX_BUILD_MOVED_FILES_H

#include "index/build/diff.h"

/* Sets the `origin` of each plain file to scan that the index knows under another URI. `data_moved` says that
 * the data is not where it was. */
needle_status needle__update_find_moved(needle__update *update, needle__diff *diff, bool data_moved,
                                        needle_error *err);

#endif
