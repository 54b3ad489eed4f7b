/* Parses a Delta table's schema ("Schema Serialization Format"), and gives its fields ids.
 *
 * An index follows columns by id, but Delta's own ids are optional, and change when a table is replaced. So
 * the ids are Needle's, and a name mapping (see source.h) leads from the fields of a file to them. An entry
 * of the mapping has a column's physical name, and holds its logical name as `absent`. The entry of a dropped
 * column stays, without a logical name, so that old files keep their ids and RESTORE finds them again. */
#ifndef NEEDLE_SOURCE_DELTA_SCHEMA_H
#define NEEDLE_SOURCE_DELTA_SCHEMA_H

#include "column/field.h"
#include "source/delta/protocol.h"

/* In each struct, the first entries of `mapping` belong to the fields of `root`, in their order. */
typedef struct {
    needle__field root;
    needle__field mapping;
} needle__delta_schema;

/* `earlier` is the mapping that the index was built with, or {0}. It must live as long as `arena`. */
needle_status needle__delta_schema_parse(needle__arena *arena, const json_t *metadata,
                                         needle__delta_mode mode, const needle__field *earlier,
                                         needle__delta_schema *out, needle_error *err);

#endif
