/* What a footer says about its columns beyond the types that Needle shares with Parquet. Each writer has its
 * own key-value entry for that. Reading them amends the schema's elements, from which it is then built again.
 */
#ifndef NEEDLE_PARQUET_METADATA_TYPE_HINTS_H
#define NEEDLE_PARQUET_METADATA_TYPE_HINTS_H

#include "parquet/metadata/footer.h"

#define NEEDLE__ARROW_ENTRY "ARROW:schema"
#define NEEDLE__SPARK_ENTRY "org.apache.spark.sql.parquet.row.metadata"
#define NEEDLE__GEO_ENTRY "geo"

/* Replaces the footer's schema, which was built from `elements`, where anything amends it. An entry that is
 * damaged, or that describes other columns, is ignored. */
needle_status needle__type_hints_apply(needle__arena *arena, needle__footer *footer,
                                       needle__element *elements, needle_error *err);

/* The rest is for the readers of single entries. */
typedef struct {
    needle__arena *arena;
    const needle__footer *footer;
    needle__element *elements;
    bool amended;
    bool out_of_memory;
    needle__annotation spare; /* takes the place of one that could not be allocated */
} needle__amender;

/* A node's element, or that element's annotation, for the caller to change. The node must have an element. */
needle__element *needle__amend(needle__amender *a, const needle__node *node);
needle__annotation *needle__amend_annotation(needle__amender *a, const needle__node *node);

/* Sets how the node's values are read, and that a rewrite stores them the same way. */
void needle__amend_storage(needle__amender *a, const needle__node *node, needle__storage storage);

/* Makes an INT64 count units of ten to the power -`scale` seconds. */
void needle__amend_duration(needle__amender *a, const needle__node *node, int32_t scale);

/* Sets a note to a JSON value. */
struct json_t;
void needle__amend_json(needle__amender *a, const needle__node *node, needle__note note,
                        const struct json_t *value);

/* An entry's value as JSON, which the caller releases; NULL if it is absent or not JSON. */
struct json_t *needle__amender_load(needle__amender *a, const char *name);

/* Whether the node is a column of this physical type with no logical type, or only that of a signed integer.
 */
bool needle__node_is_bare(const needle__node *node, int32_t physical);

void needle__arrow_hints_read(needle__amender *a);
void needle__spark_hints_read(needle__amender *a);

#endif
