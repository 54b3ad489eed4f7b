/* Checks a table's metadata document, and reduces it to what one snapshot needs. */
#ifndef NEEDLE_SOURCE_ICEBERG_METADATA_H
#define NEEDLE_SOURCE_ICEBERG_METADATA_H

#include <needle/iceberg.h>

#include "source/iceberg/schema.h"

typedef struct {
    int32_t id;
    int32_t source_id;
    bool is_void;  /* always null */
    bool decimal;  /* its values are decimals, whose stored width grows with their precision */
    bool was_date; /* its source column has been widened from date to timestamp */
    /* For an identity transform, its source column as last declared; otherwise NULL. */
    const needle__field *source;
} needle__ice_partition_field;

typedef struct {
    int32_t id;
    needle__ice_partition_field *fields;
    size_t field_count;
    bool unpartitioned; /* it has no field but void ones */
} needle__ice_spec;

/* Borrows from the document and the arena. */
typedef struct {
    const char *uuid;
    int32_t schema_id;
    needle__field *schemas; /* the current one, then the others from the newest on */
    size_t schema_count;
    needle__ice_spec *specs;
    size_t spec_count;
    const needle__field *name_mapping; /* NULL: none */
    const json_t *snapshot;            /* NULL: the table has none yet */
    int64_t snapshot_id;
    int64_t snapshot_ms;
} needle__ice_metadata;

/* `wanted` chooses the snapshot. Refuses a newer format version, and encryption. */
needle_status needle__ice_metadata_parse(needle__arena *arena, const json_t *document,
                                         const needle_iceberg_table *wanted, needle__ice_metadata *out,
                                         needle_error *err);

/* NULL if there is none. */
const needle__ice_spec *needle__ice_metadata_spec(const needle__ice_metadata *table, int64_t id);

/* The newest schema that has this field, dropped or not, and the way to it; NULL if none has. */
const needle__field *needle__ice_metadata_field(const needle__ice_metadata *table, int32_t id,
                                                needle__path *path);

/* Reads all of `text` as a decimal number. */
bool needle__ice_number(const char *text, int64_t *out);

#define needle__ice_encrypted(err)           \
    needle__fail((err), NEEDLE_EUNSUPPORTED, \
                 "encryption is not supported; index an unencrypted copy of the table")

#endif
