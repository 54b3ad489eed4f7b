/* Turns the partition values of the log into those of a source's files ("Partition Value Serialization"). The
 * names of a file's folders mean nothing. */
#ifndef NEEDLE_SOURCE_DELTA_PARTITION_H
#define NEEDLE_SOURCE_DELTA_PARTITION_H

#include "source/delta/schema.h"
#include "source/source.h"

typedef struct {
    const needle__delta_schema *schema;
    size_t *columns; /* positions in the schema */
    size_t count;
} needle__delta_partitioning;

needle_status needle__delta_partitioning_parse(needle__arena *arena, const json_t *metadata,
                                               const needle__delta_schema *schema,
                                               needle__delta_partitioning *out, needle_error *err);

/* Sets the values of `file` from those of a needle__delta_file, and checks them against their types. */
needle_status needle__delta_partition_values(needle__arena *arena,
                                             const needle__delta_partitioning *partitioning,
                                             needle__bytes stored, needle__source_file *file,
                                             needle_error *err);

#endif
