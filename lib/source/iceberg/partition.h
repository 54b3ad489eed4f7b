/* Encodes a file's partition as bytes that are equal exactly when the partitions are equal. The bytes are
 * the id of the partition spec and then, for each field that is not void, a tag and the value with its
 * size. Widening a column's type does not change them. */
#ifndef NEEDLE_SOURCE_ICEBERG_PARTITION_H
#define NEEDLE_SOURCE_ICEBERG_PARTITION_H

#include "source/formats/avro/reader.h"
#include "source/iceberg/metadata.h"
#include "source/source.h"

/* `record` is the `partition` of a manifest's entry. */
needle_status needle__ice_partition_encode(const needle__ice_spec *spec, needle__avro_value record,
                                           needle__buf *out, needle_error *err);

/* NULL if the table has no such spec. */
const needle__ice_spec *needle__ice_partition_spec(const needle__ice_metadata *table,
                                                   needle__bytes partition);

/* Gives `file` the values of the partition's identity fields, which live in `arena`. */
needle_status needle__ice_partition_values(needle__arena *arena, const needle__ice_metadata *table,
                                           needle__bytes partition, needle__source_file *file,
                                           needle_error *err);

#endif
