/* Rebuilds whole VARIANT values from the columns into which Parquet shreds them (VariantShredding.md). */
#ifndef NEEDLE_PARQUET_LOGICAL_UNSHRED_H
#define NEEDLE_PARQUET_LOGICAL_UNSHRED_H

#include "column/column.h"
#include "parquet/metadata/schema.h"

/* Appends all rows of `stored`, whose node is `node`, to `column`. The two columns have the same type,
 * except that each variant in `column` is either JSON or a struct of its binary metadata and value. */
needle_status needle__unshred(needle__column *column, const needle__column *stored, const needle__node *node,
                              needle_error *err);

#endif
