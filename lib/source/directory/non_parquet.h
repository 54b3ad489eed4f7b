/* Leaves out the files that lie beside the data and plainly hold no Parquet: empty files, and text files
 * such as manifests. Any other file may be a damaged Parquet file, so it stays. */
#ifndef NEEDLE_SOURCE_DIRECTORY_NON_PARQUET_H
#define NEEDLE_SOURCE_DIRECTORY_NON_PARQUET_H

#include "source/source.h"

/* Whether the file's first bytes must be read to tell what it is. */
bool needle__non_parquet_needs_read(const needle__source_file *file);

/* Removes such files from the source, with a warning. `known` is NULL, or flags each file that is known to be
 * Parquet. NEEDLE_ENOTFOUND if that leaves none of at least one. */
needle_status needle__non_parquet_remove(needle__source *source, const bool *known, needle_store *store,
                                         const needle__control *control, needle_error *err);

#endif
