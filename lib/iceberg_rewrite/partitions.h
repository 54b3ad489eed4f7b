/* Shows partitions as users know them, and chooses among them. A partition field has the name that its spec
 * gives it, and the value that Iceberg puts in a path: a year is 2024, a month is "2024-01", a day is a date,
 * and an hour is "2024-01-31-08". */
#ifndef NEEDLE_ICEBERG_REWRITE_PARTITIONS_H
#define NEEDLE_ICEBERG_REWRITE_PARTITIONS_H

#include "expr/expr.h"
#include "iceberg_writer/writer.h"

/* It borrows from its version and its arena. */
typedef struct {
    needle__arena *arena;
    needle__ice_metadata typed; /* the table, with every partition field made the identity of its values */
    struct needle__ice_shown_field *fields; /* of all specs */
    size_t field_count;
    needle__field schema; /* the fields by name, where a later spec outranks an earlier one */
    const needle__expr *where;
} needle__ice_partitions;

/* `where` may be NULL. */
needle_status needle__ice_partitions_init(needle__ice_partitions *partitions, needle__arena *arena,
                                          const needle__ice_version *version, const char *where,
                                          needle_error *err);

/* Whether the expression is true for a partition. A field that its spec lacks is null. */
needle_status needle__ice_partitions_match(const needle__ice_partitions *partitions, needle__bytes partition,
                                           bool *out, needle_error *err);

/* Appends text such as "day=2024-01-31/country=FR". */
needle_status needle__ice_partitions_name(const needle__ice_partitions *partitions, needle__bytes partition,
                                          needle__buf *out, needle_error *err);

/* A name for a partition that needs no quoting. */
typedef struct {
    char text[17];
} needle__ice_partition_id;

needle__ice_partition_id needle__ice_partition_id_of(needle__bytes partition);

#endif
