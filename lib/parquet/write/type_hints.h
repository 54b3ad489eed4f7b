/* Writes the type hints: the footer entries of Arrow, Spark and GeoParquet, which tell other engines what
 * a Parquet type alone does not. */
#ifndef NEEDLE_PARQUET_WRITE_TYPE_HINTS_H
#define NEEDLE_PARQUET_WRITE_TYPE_HINTS_H

#include "parquet/write/metadata.h"

enum { NEEDLE__MAX_TYPE_HINT_ENTRIES = 3 };

/* Adds each entry that the plan's fields need and that the footer lacks. The footer's `metadata` must have
 * room for them. */
needle_status needle__out_type_hints(needle__arena *arena, needle__out_footer *footer, needle_error *err);

#endif
