/* Finding the columns of a file that hold only nulls, from the counts of values in its map. */
#ifndef NEEDLE_INDEX_NULL_COLUMNS_H
#define NEEDLE_INDEX_NULL_COLUMNS_H

#include "index/union.h"

/* Whether any leaf of the schema has no value. */
needle_status needle__null_columns_exist(needle__bytes map, const needle__schema *schema, bool *out,
                                         needle_error *err);

/* Blanks each scalar at or below `field` that has no value. `node` says how the file stores the field. */
needle_status needle__null_columns_blank(needle__bytes map, const needle__node *node, needle__field *field,
                                         needle_error *err);

#endif
