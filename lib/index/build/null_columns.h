/* Finding the columns of a file that hold only nulls, so that their types do not shape the table's schema.
 * To blank a field is to give it the null type. For scalars, the counts of values in the file map are
 * enough. Those counts cannot tell a null list from an empty list, or a null struct from a struct of
 * nulls, so nested columns have to be read. */
#ifndef NEEDLE_INDEX_BUILD_NULL_COLUMNS_H
#define NEEDLE_INDEX_BUILD_NULL_COLUMNS_H

#include "index/build/schema_union.h"
#include "parquet/scan.h"

/* Whether any leaf of the schema has no value. */
needle_status needle__null_columns_exist(needle__bytes map, const needle__schema *schema, bool *out,
                                         needle_error *err);

/* Blanks each scalar at or below `field` that has no value. `node` says how the file stores the field. */
needle_status needle__null_columns_blank(needle__bytes map, const needle__node *node, needle__field *field,
                                         needle_error *err);

/* Whether a list, map or struct at or below `field` has only blank scalars, and so may be null throughout. */
bool needle__null_columns_hollow(const needle__field *field);

/* Blanks each field, nested or not, that holds only nulls, at or below the `chosen` columns of a file's
 * schema. `scan` has selected exactly those. */
needle_status needle__null_columns_read(needle__scan *scan, const bool *chosen, needle__field *schema,
                                        needle_error *err);

#endif
