/* The schema of the data files that a rewrite writes: the table's current one and, in format version 3, the
 * two columns of row lineage after it. */
#ifndef NEEDLE_ICEBERG_REWRITE_WRITE_SCHEMA_H
#define NEEDLE_ICEBERG_REWRITE_WRITE_SCHEMA_H

#include "iceberg_writer/writer.h"

enum { NEEDLE__ICE_ROW_ID = 2147483540, NEEDLE__ICE_LAST_UPDATED = 2147483539 };

/* NEEDLE_EUNSUPPORTED names a column that a rewrite could not keep exactly. */
needle_status needle__ice_write_schema(needle__arena *arena, const needle__ice_version *version,
                                       needle__field *out, needle_error *err);

#endif
