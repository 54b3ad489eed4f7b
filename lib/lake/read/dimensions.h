/* The dimensions of a managed table as one caller sees them. */
#ifndef NEEDLE_LAKE_READ_DIMENSIONS_H
#define NEEDLE_LAKE_READ_DIMENSIONS_H

#include "index/read/hit.h"
#include "lake/read/access.h"

/* Gives `table` the dimensions that read only columns which the caller may see. Any other would tell of a
 * hidden column's values, so to the caller it does not exist. */
needle_status needle__dimensions_show(const needle__access *access, needle__arena *arena,
                                      needle__table *table, needle_error *err);

#endif
