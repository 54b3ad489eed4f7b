/* Presents one snapshot of an Iceberg table as a source of files. */
#ifndef NEEDLE_SOURCE_ICEBERG_ICEBERG_H
#define NEEDLE_SOURCE_ICEBERG_ICEBERG_H

#include <needle/iceberg.h>

#include "source/source.h"

/* Checks the caller's size-versioned struct, and touches nothing. */
needle_status needle__ice_check(const needle_iceberg_table *table, needle_error *err);

/* The caller calls (*out)->close. */
needle_status needle__ice_open(const needle_iceberg_table *table, const needle__table_job *job,
                               needle__source **out, needle_error *err);

/* Asks the table's catalog for the digest that a bookmark would have now. */
needle_status needle__ice_digest(needle_iceberg_lease *lease, const needle__control *control, uint64_t *out,
                                 needle_error *err);

#endif
