/* Finds and reads the deletion vector of a Delta table's file ("Deletion Vectors"). */
#ifndef NEEDLE_SOURCE_DELTA_VECTOR_H
#define NEEDLE_SOURCE_DELTA_VECTOR_H

#include "source/delta/snapshot.h"

/* A digest of what identifies the vector. It is 0 only if there is none. */
uint64_t needle__delta_vector_digest(const needle__delta_vector *vector);

/* Appends the vector's rows to an array of needle__row_range. */
needle_status needle__delta_vector_read(const needle__delta_table *table, const needle__delta_vector *vector,
                                        needle__buf *ranges, needle_error *err);

#endif
