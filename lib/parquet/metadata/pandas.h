/* The index of a pandas DataFrame. One that counts in equal steps is stored in the footer, and in no column.
 */
#ifndef NEEDLE_PARQUET_METADATA_PANDAS_H
#define NEEDLE_PARQUET_METADATA_PANDAS_H

#include "parquet/metadata/footer.h"

/* NEEDLE_EINVAL, which says how to store it, if `name` is no column of the file but such an index. */
needle_status needle__pandas_check(const needle__footer *footer, const char *name, needle_error *err);

#endif
