/* GeoParquet's footer entry can describe only top-level columns. Below them, Parquet's own types do. */
#ifndef NEEDLE_PARQUET_WRITE_GEOMETRY_H
#define NEEDLE_PARQUET_WRITE_GEOMETRY_H

#include "column/field.h"

/* Annotates a nested field as GEOMETRY or GEOGRAPHY, if only that entry called it one. */
needle_status needle__out_geometry_annotate(needle__arena *arena, needle__field *field, needle_error *err);

#endif
