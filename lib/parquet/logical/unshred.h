/* From the columns in which Parquet stores a VARIANT (VariantShredding.md) to one column of whole values. */
#ifndef NEEDLE_PARQUET_LOGICAL_UNSHRED_H
#define NEEDLE_PARQUET_LOGICAL_UNSHRED_H

#include "column/column.h"
#include "parquet/metadata/schema.h"

/* Appends all of `stored`, whose node is `node`, to `column`. That has the same type, except that each
 * variant in it is JSON, or a struct of its binary metadata and value. */
needle_status needle__unshred(needle__column *column, const needle__column *stored, const needle__node *node,
                              needle_error *err);

#endif
