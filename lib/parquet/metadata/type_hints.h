/* Type hints: what a footer says about its columns beyond the Parquet types that Needle knows, such as
 * that an INT64 is a duration. Arrow, Spark, pandas and GeoParquet each keep such hints in a key-value
 * entry of their own. Reading the hints amends the schema's elements, and the schema is then built again
 * from those elements. */
#ifndef NEEDLE_PARQUET_METADATA_TYPE_HINTS_H
#define NEEDLE_PARQUET_METADATA_TYPE_HINTS_H

#include "parquet/metadata/footer.h"

#define NEEDLE__ARROW_ENTRY "ARROW:schema"
#define NEEDLE__PRIVATE_ARROW_ENTRY "needle.arrow_schema" /* the same, where other engines do not look */
#define NEEDLE__SPARK_ENTRY "org.apache.spark.sql.parquet.row.metadata"
#define NEEDLE__GEO_ENTRY "geo"

/* Applies all hints. The footer's schema was built from `elements`, and is replaced if a hint amends an
 * element. An entry that is damaged, or that describes other columns, is ignored. */
needle_status needle__type_hints_apply(needle__arena *arena, needle__footer *footer,
                                       needle__element *elements, needle_error *err);

/* The rest of this header serves the readers of single entries: arrow_hints.c and spark_hints.c. */
typedef struct {
    needle__arena *arena;
    const needle__footer *footer;
    needle__element *elements;
    bool amended;
    bool out_of_memory;
    needle__annotation spare; /* stands in for an annotation that could not be allocated */
} needle__amender;

/* These return a node's element, or that element's annotation, for the caller to change. The node must
 * have an element. */
needle__element *needle__amend(needle__amender *a, const needle__node *node);
needle__annotation *needle__amend_annotation(needle__amender *a, const needle__node *node);

/* Sets how the node's values are stored. The reader decodes them that way, and a rewrite stores them that
 * way again. */
void needle__amend_storage(needle__amender *a, const needle__node *node, needle__storage storage);

/* Makes an INT64 column a duration, whose unit is ten to the power -`scale` seconds. */
void needle__amend_duration(needle__amender *a, const needle__node *node, int32_t scale);

/* Sets a note of the node's annotation to a JSON value. */
struct json_t;
void needle__amend_json(needle__amender *a, const needle__node *node, needle__note note,
                        const struct json_t *value);

/* Parses the entry called `name` as JSON, which the caller releases. Returns NULL if the entry is absent
 * or is not JSON. */
struct json_t *needle__amender_load(needle__amender *a, const char *name);

/* Whether the node is a column of this physical type that has no logical type, or only that of a signed
 * integer. */
bool needle__node_is_bare(const needle__node *node, int32_t physical);

void needle__arrow_hints_read(needle__amender *a);
void needle__spark_hints_read(needle__amender *a);

#endif
