/* Updating an index from a Delta or Iceberg table. The index keeps the table's address where an index of
 * plain files keeps its data. */
#ifndef NEEDLE_INDEX_BUILD_TABLE_UPDATE_H
#define NEEDLE_INDEX_BUILD_TABLE_UPDATE_H

#include "index/build/diff.h"
#include "source/table.h"

/* Sets *found if a build of this data is one of a table: the only item is a table's folder, or there is no
 * item and the index follows a table. *out lives as long as the update. NEEDLE_EINVAL if the index follows a
 * table, and the data is none. */
needle_status needle__update_find_table(needle__update *update, const char *const *data, size_t data_count,
                                        needle__table_address *out, bool *found, needle_error *err);

/* Opens the table, and calls needle__update_diff() on it. The update holds the index by then, so an older
 * snapshot never replaces a newer one. A new address sets `amended`, but is no change in `diff`. Close
 * *source, unless it is NULL, also after a failure. */
needle_status needle__update_from_table(needle__update *update, const needle__table_address *address,
                                        needle__source **source, needle__diff *diff, needle_error *err);

#endif
