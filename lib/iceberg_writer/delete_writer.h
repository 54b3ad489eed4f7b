/* Writes the files that delete rows by their positions. */
#ifndef NEEDLE_ICEBERG_WRITER_DELETE_WRITER_H
#define NEEDLE_ICEBERG_WRITER_DELETE_WRITER_H

#include "base/row_ranges.h"
#include "iceberg_writer/file.h"
#include "iceberg_writer/version.h"

/* Writes a file that deletes `rows` of the data file `data`: position deletes in version 2, and a deletion
 * vector in version 3. `path` is the new file's. *out lives in `arena`, and borrows from `path` and `data`.
 */
needle_status needle__ice_deletes_write(const needle__ice_version *version, const char *path,
                                        const needle__ice_entry *data, needle__row_ranges rows,
                                        needle__arena *arena, needle__ice_file *out, needle_error *err);

#endif
