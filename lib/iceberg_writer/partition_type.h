/* The types of a partition spec's values. They turn the bytes of source/iceberg/partition.h back into the
 * tuple of a manifest's entry, and into the ranges by which a manifest list lets readers skip a manifest. */
#ifndef NEEDLE_ICEBERG_WRITER_PARTITION_TYPE_H
#define NEEDLE_ICEBERG_WRITER_PARTITION_TYPE_H

#include "source/iceberg/metadata.h"

typedef struct {
    const char *name;
    int32_t id;
    bool is_void;
    const needle__field *type;
    /* Of the tuples written so far. The bounds borrow from the arena, in the form of partition.h. */
    bool has_null, has_nan;
    needle__bytes lower, upper;
} needle__ice_partition_column;

typedef struct {
    needle__arena *arena;
    needle__ice_partition_column *columns;
    size_t count;
} needle__ice_partition_type;

/* `spec` is an item of "partition-specs". NEEDLE_EUNSUPPORTED for a transform whose type is unknown. */
needle_status needle__ice_partition_type_init(needle__ice_partition_type *out, needle__arena *arena,
                                              const needle__ice_metadata *table, const json_t *spec,
                                              needle_error *err);

/* Appends the fields of the tuple's Avro schema. */
void needle__ice_partition_type_schema(const needle__ice_partition_type *type, needle__buf *out);

/* Appends a tuple as Avro, and widens the ranges. */
needle_status needle__ice_partition_type_put(needle__ice_partition_type *type, needle__bytes partition,
                                             needle__buf *out, needle_error *err);

/* Appends the ranges as the Avro of a manifest list's `partitions`. */
void needle__ice_partition_type_ranges(const needle__ice_partition_type *type, needle__buf *out);

#endif
