/* Finds the deleted rows of a data file. A delete file is read when it is first needed. It is then kept
 * for the other data files that it applies to, until its memory is needed for other delete files. */
#ifndef NEEDLE_SOURCE_ICEBERG_DELETES_H
#define NEEDLE_SOURCE_ICEBERG_DELETES_H

#include "source/iceberg/delete_index.h"
#include "source/source.h"

typedef struct needle__ice_deletes needle__ice_deletes;

/* `table` and `delete_index` must outlive *out. `budget` bounds the bytes kept that no thread is using. */
needle_status needle__ice_deletes_open(const needle__ice_table *table,
                                       const needle__ice_delete_index *delete_index, size_t budget,
                                       needle__ice_deletes **out, needle_error *err);
void needle__ice_deletes_close(needle__ice_deletes *deletes); /* accepts NULL */

/* As needle__source.deleted_rows. The file's `detail` is its needle__ice_entry, whose digest has been taken.
 */
needle_status needle__ice_deleted_rows(needle__ice_deletes *deletes, const needle__source_file *file,
                                       needle__row_range **ranges, size_t *count, needle_error *err);

#endif
