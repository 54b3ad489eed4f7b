/* Finds the VARIANT columns that only a table's schema declares. Delta's protocol stores one as a plain group
 * of "value" and "metadata", with no annotation. */
#ifndef NEEDLE_PARQUET_METADATA_TABLE_VARIANTS_H
#define NEEDLE_PARQUET_METADATA_TABLE_VARIANTS_H

#include "parquet/metadata/schema.h"

/* If such a group pairs by id with a json field of `table`, replaces *schema by one in `arena` that reads the
 * group as a VARIANT. */
needle_status needle__table_variants_apply(needle__arena *arena, const needle__field *table,
                                           needle__schema **schema, needle_error *err);

#endif
