/* Leaving out what lies beside the data and plainly holds no Parquet: empty files, and text such as
 * manifests. Anything else may be a damaged Parquet file, and stays. */
#ifndef NEEDLE_SOURCE_DIRECTORY_NON_PARQUET_H
#define NEEDLE_SOURCE_DIRECTORY_NON_PARQUET_H

#include "source/source.h"

/* Whether telling takes a read of the file's first bytes. */
bool needle__non_parquet_needs_read(const needle__source_file *file);

/* Removes such files from the source, with a warning. `known` is NULL, or flags each file that is known to be
 * Parquet. NEEDLE_ENOTFOUND if that leaves none of at least one. */
needle_status needle__non_parquet_remove(needle__source *source, const bool *known, needle_store *store,
                                         const needle__control *control, needle_error *err);

#endif
