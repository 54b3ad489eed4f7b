/* Recognizes the index of a pandas DataFrame. pandas stores an index that counts in equal steps (a
 * RangeIndex) in the footer and in no column, so a user may name a column that the file does not have. */
#ifndef NEEDLE_PARQUET_METADATA_PANDAS_H
#define NEEDLE_PARQUET_METADATA_PANDAS_H

#include "parquet/metadata/footer.h"

/* Returns NEEDLE_EINVAL if `name` is such an index and not a column of the file. The message says how to
 * store the index as a column. */
needle_status needle__pandas_check(const needle__footer *footer, const char *name, needle_error *err);

#endif
