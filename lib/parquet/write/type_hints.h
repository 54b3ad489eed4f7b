/* The footer entries that tell other engines what a Parquet type does not: Arrow's, Spark's and GeoParquet's.
 */
#ifndef NEEDLE_PARQUET_WRITE_TYPE_HINTS_H
#define NEEDLE_PARQUET_WRITE_TYPE_HINTS_H

#include "parquet/write/metadata.h"

enum { NEEDLE__MAX_TYPE_HINT_ENTRIES = 3 };

/* Adds each that the plan's fields need and that the footer lacks. Its `metadata` has room for them. */
needle_status needle__out_type_hints(needle__arena *arena, needle__out_footer *footer, needle_error *err);

#endif
