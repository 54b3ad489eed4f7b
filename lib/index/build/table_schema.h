/* Making the schema of an index of plain files. Each build makes the schema anew from the live files. It
 * keeps nothing of the files that are gone, except how column names and keys are spelled. */
#ifndef NEEDLE_INDEX_BUILD_TABLE_SCHEMA_H
#define NEEDLE_INDEX_BUILD_TABLE_SCHEMA_H

#include "index/build/update.h"

/* Gives the union of the files' columns, followed by the columns of their Hive folders. */
needle_status needle__update_schema(needle__update *update, const needle__live_file *files, size_t count,
                                    const needle__field **out, needle_error *err);

#endif
