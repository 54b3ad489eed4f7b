/* Presents one snapshot of an Iceberg table as a source of files. */
#ifndef NEEDLE_SOURCE_ICEBERG_ICEBERG_H
#define NEEDLE_SOURCE_ICEBERG_ICEBERG_H

#include <needle/iceberg.h>

#include "source/source.h"

/* What the index already has, and what the work may use. `store` and `control` must outlive the source. */
typedef struct {
    needle_store *store;
    const needle__control *control;
    const char *table_id; /* NULL: any table will do */
    needle__bytes memo;
    size_t memory_bytes; /* for delete files that are kept for later data files */
} needle__ice_job;

/* Checks the caller's size-versioned struct, and touches nothing. */
needle_status needle__ice_check(const needle_iceberg_table *table, needle_error *err);

/* The caller calls (*out)->close. */
needle_status needle__ice_open(const needle_iceberg_table *table, const needle__ice_job *job,
                               needle__source **out, needle_error *err);

#endif
