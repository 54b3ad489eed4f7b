/* Reads type hints from Spark's footer entries: Spark's own schema, as JSON, and the calendar in which
 * Spark counted dates and times. */
#include <jansson.h>

#include "parquet/format/format.h"
#include "parquet/metadata/type_hints.h"

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static void read_named_type(needle__amender *a, const json_t *type, const needle__field *field,
                            const needle__node *node)
{
    const char *name = json_string_value(type);
    if (strcmp(name, "variant") == 0 && field->type == NEEDLE__STRUCT) /* Spark 4.0 gives no annotation */
        needle__amend_storage(a, node, NEEDLE__STORAGE_VARIANT);
    if (!starts_with(name, "interval "))
        return;
    bool counts_months = starts_with(name, "interval year") || starts_with(name, "interval month");
    if (!needle__node_is_bare(node, counts_months ? NEEDLE__PHYSICAL_INT32 : NEEDLE__PHYSICAL_INT64))
        return;
    if (counts_months)
        needle__amend_storage(a, node, NEEDLE__STORAGE_MONTHS);
    else
        needle__amend_duration(a, node, 6);
    needle__amend_json(a, node, NEEDLE__NOTE_SPARK_TYPE, type);
}

static void read_type(needle__amender *a, const json_t *type, const needle__field *field,
                      const needle__node *node);

static void read_fields(needle__amender *a, const json_t *fields, const needle__field *parent,
                        const needle__node *node)
{
    if (json_array_size(fields) != parent->child_count)
        return;
    for (size_t i = 0; i < parent->child_count; i++) {
        const json_t *theirs = json_array_get(fields, i), *metadata = json_object_get(theirs, "metadata");
        const char *name = json_string_value(json_object_get(theirs, "name"));
        if (!name || strcmp(name, parent->children[i].name) != 0)
            continue;
        if (json_object_size(metadata) > 0 && node->children[i].element)
            needle__amend_json(a, &node->children[i], NEEDLE__NOTE_SPARK_METADATA, metadata);
        read_type(a, json_object_get(theirs, "type"), &parent->children[i], &node->children[i]);
    }
}

static void read_type(needle__amender *a, const json_t *type, const needle__field *field,
                      const needle__node *node)
{
    if (json_is_string(type)) {
        if (node->element)
            read_named_type(a, type, field, node);
    } else if (json_object_get(type, "sqlType")) { /* a user-defined type, such as a vector of MLlib */
        if (node->element)
            needle__amend_json(a, node, NEEDLE__NOTE_SPARK_TYPE, type);
    } else if (field->type == NEEDLE__STRUCT) {
        read_fields(a, json_object_get(type, "fields"), field, node);
    } else if (field->type == NEEDLE__LIST) {
        read_type(a, json_object_get(type, "elementType"), field->children, node->children);
    } else if (field->type == NEEDLE__MAP) {
        const needle__field *members = field->children->children;
        read_type(a, json_object_get(type, "keyType"), &members[0], &node->children->children[0]);
        read_type(a, json_object_get(type, "valueType"), &members[1], &node->children->children[1]);
    }
}

/* Spark counts in the hybrid calendar before the release `since`, and from then on where `entry` is present.
 * Like Spark, this compares releases as text. */
static bool is_legacy(const needle__footer *footer, const char *since, const char *entry)
{
    const needle__bytes *version = needle__footer_find(footer, "org.apache.spark.version");
    if (!version)
        return false;
    needle__bytes first = {(const uint8_t *)since, strlen(since)};
    return needle__bytes_compare(*version, first) < 0 || needle__footer_find(footer, entry);
}

typedef struct {
    const char *zone; /* the session's */
    bool legacy;
    bool legacy_int96;
} calendar;

static void read_times(needle__amender *a, const calendar *c, const needle__field *field,
                       const needle__node *node)
{
    for (size_t i = 0; i < field->child_count; i++)
        read_times(a, c, &field->children[i], &node->children[i]);
    if (field->type != NEEDLE__DATE && field->type != NEEDLE__TIMESTAMP)
        return;
    bool legacy = c->legacy && (field->type == NEEDLE__DATE || (field->utc && field->scale <= 6));
    if (node->element->physical == NEEDLE__PHYSICAL_INT96) {
        needle__element *e = needle__amend(a, node);
        e->logical = NEEDLE__LOGICAL_TIMESTAMP;
        e->scale = 6;
        e->flag = true;
        needle__amend_annotation(a, node)->storage = NEEDLE__STORAGE_USUAL;
        legacy = c->legacy_int96;
    }
    if (legacy)
        needle__amend(a, node)->legacy_zone = c->zone;
}

void needle__spark_hints_read(needle__amender *a)
{
    const needle__footer *footer = a->footer;
    if (!needle__footer_find(footer, NEEDLE__SPARK_ENTRY) &&
        !needle__footer_find(footer, "org.apache.spark.version"))
        return;
    json_t *type = needle__amender_load(a, NEEDLE__SPARK_ENTRY);
    read_type(a, type, &footer->schema->root, &footer->schema->node);
    json_decref(type);

    const needle__bytes *zone = needle__footer_find(footer, "org.apache.spark.timeZone");
    calendar c = {.zone = zone ? needle__arena_copy(a->arena, zone->next, zone->left) : "UTC",
                  .legacy = is_legacy(footer, "3.0.0", "org.apache.spark.legacyDateTime"),
                  .legacy_int96 = is_legacy(footer, "3.1.0", "org.apache.spark.legacyINT96")};
    a->out_of_memory |= !c.zone;
    read_times(a, &c, &footer->schema->root, &footer->schema->node);
}
