/* The schema of a Parquet file, in three forms. The elements are the flat list that the footer holds. The
 * fields give the logical types that callers see. The nodes and leaves say how each field is stored. */
#ifndef NEEDLE_PARQUET_METADATA_SCHEMA_H
#define NEEDLE_PARQUET_METADATA_SCHEMA_H

#include "column/field.h"
#include "parquet/metadata/java_zone.h"

/* A SchemaElement of parquet.thrift. A footer's elements list the schema's tree depth first. */
typedef struct {
    const char *name;
    int32_t physical; /* a needle__physical; -1 for a group */
    int32_t length;   /* of a FIXED_LEN_BYTE_ARRAY */
    int32_t repetition;
    int32_t child_count;
    int32_t converted; /* a needle__converted */
    int32_t logical;   /* a needle__logical */
    int32_t precision; /* digits of a decimal, or bits of an integer */
    int32_t scale;     /* digits after the point: of a decimal, or 3, 6 or 9 for a time or timestamp */
    int32_t id;
    bool has_id;
    bool flag; /* an integer's isSigned, or a timestamp's isAdjustedToUTC */

    /* The next two members come from the footer's type hints: see type_hints.h. */
    needle__storage storage;
    const char *legacy_zone; /* if its dates or times are in Spark's legacy calendar */

    /* An index does not store the remaining members. */
    needle__bytes logical_thrift; /* the LogicalType as the footer has it */
    needle__annotation *annotation;
} needle__element;

/* A leaf is a primitive column, which has its own pages. Leaves are numbered depth first. */
typedef struct {
    const needle__field *field;
    const char *path;
    uint32_t physical; /* a needle__physical */
    uint32_t width;    /* bytes of a PLAIN value; 0 for BOOLEAN and BYTE_ARRAY */
    uint8_t max_def;
    uint8_t max_rep;
    uint8_t storage;                 /* a needle__storage */
    const needle__java_zone *legacy; /* the zone from which to rebase its values, or NULL */
} needle__leaf;

/* The nodes mirror the tree of stored fields, and say how repetition and definition levels map to each
 * field. An entry (a value, a null or an empty list) of a leaf below the field starts a new value of the
 * field if its repetition level is at most `rep` and its definition level is at least `slot_def`. That
 * value is null unless the definition level reaches `def`. */
typedef struct needle__node {
    uint32_t first_leaf;
    uint32_t leaf_count;
    uint8_t rep;
    uint8_t slot_def;
    uint8_t def;
    bool has_variant;               /* the field is a VARIANT, or has a VARIANT below it */
    const needle__element *element; /* NULL for the root, a map's entries, and a list that has no group */
    struct needle__node *children;
} needle__node;

static inline bool needle__node_is_variant(const needle__node *node)
{
    return node->element && node->element->storage == NEEDLE__STORAGE_VARIANT;
}

typedef struct {
    needle__field root;    /* its ids may be set after loading, and encoding keeps them */
    needle__field *stored; /* the root, with each variant as the struct of columns that holds it */
    needle__node node;
    needle__leaf *leaves;
    size_t leaf_count;
    const needle__element *elements;
    size_t element_count;
} needle__schema;

/* Builds a schema in `arena` from the elements, which must live as long as the arena. */
needle_status needle__schema_build(needle__arena *arena, const needle__element *elements, size_t count,
                                   needle__schema **out, needle_error *err);

/* Makes each variant read as a struct of its binary metadata and value. Otherwise a variant reads as JSON,
 * which cannot tell a date from a string. `arena` must live as long as the schema. */
needle_status needle__schema_keep_variants(needle__arena *arena, needle__schema *schema, needle_error *err);

/* Sets a field's type from a primitive element. A logical type that does not fit the physical type is
 * ignored. */
needle_status needle__element_type(const needle__element *element, needle__field *field, needle_error *err);

/* These write and read the form that an index stores. Equal schemas give equal bytes. */
void needle__schema_encode(const needle__schema *schema, needle__buf *out);
needle_status needle__schema_decode(needle__arena *arena, needle__bytes in, needle__schema **out,
                                    needle_error *err);

#endif
