/* Keeps the meaning of a geometry column that becomes nested. GeoParquet's footer entry can describe only
 * top-level columns, so a nested column needs Parquet's own logical types. */
#ifndef NEEDLE_PARQUET_WRITE_GEOMETRY_H
#define NEEDLE_PARQUET_WRITE_GEOMETRY_H

#include "column/field.h"

/* Annotates a nested field as GEOMETRY or GEOGRAPHY, if only GeoParquet's entry had declared it a
 * geometry. */
needle_status needle__out_geometry_annotate(needle__arena *arena, needle__field *field, needle_error *err);

#endif
