#include "lake/publish/schema.h"

#include "base/memory.h"
#include "base/system.h"
#include "iceberg_writer/version.h"

enum { LAST_PARTITION_ID = 999 }; /* of a table that has never had a partition field */

json_t *needle__published_document(const char *location, const char *uuid, int format_version)
{
    json_t *document = json_pack(
        "{si ss ss si sI si s[] s[{si s[]}] si si s[{si s[]}] si s{ss ss ss ss}}", "format-version",
        format_version, "table-uuid", uuid, "location", location, "last-sequence-number", 0,
        "last-updated-ms", (json_int_t)needle__wall_ms(), "last-column-id", 0, "schemas", "partition-specs",
        "spec-id", 0, "fields", "default-spec-id", 0, "last-partition-id", LAST_PARTITION_ID, "sort-orders",
        "order-id", 0, "fields", "default-sort-order-id", 0, "properties",
        /* The data files are the lake's, so no engine may delete them when it expires or drops the table. */
        "gc.enabled", "false",
        /* Spark's vectorized reader takes some timestamps in milliseconds for microseconds. */
        "read.parquet.vectorization.enabled", "false",
        /* Otherwise Spark answers min() and max() from the bounds, which may be wider than the values. */
        "write.metadata.metrics.default", "counts", NEEDLE__ICE_PUBLISHED, "true");
    if (format_version < 3 || json_object_set_new(document, "next-row-id", json_integer(0)) == 0)
        return document;
    json_decref(document);
    return NULL;
}

static const char *primitive_name(const needle__field *field)
{
    switch (field->type) {
    case NEEDLE__BOOL:
        return "boolean";
    case NEEDLE__INT:
    case NEEDLE__DURATION:
        return field->width == 4 ? "int" : "long";
    case NEEDLE__FLOAT:
        return field->width == 4 ? "float" : "double";
    case NEEDLE__DATE:
        return "date";
    case NEEDLE__TIMESTAMP:
        return "timestamptz";
    case NEEDLE__UTF8:
    case NEEDLE__JSON:
        return "string";
    case NEEDLE__UUID:
        return "uuid";
    default:
        return "binary";
    }
}

static json_t *type_of(const needle__field *field, int32_t *last_id);

static json_t *fields_of(const needle__field *parent, const bool *left_out, int32_t *last_id)
{
    json_t *fields = json_array();
    for (size_t i = 0; i < parent->child_count; i++) {
        const needle__field *child = &parent->children[i];
        if (left_out && left_out[i])
            continue;
        json_t *field = json_pack("{si ss sb so}", "id", child->id, "name", child->name, "required", false,
                                  "type", type_of(child, last_id));
        if (json_array_append_new(fields, field) != 0) {
            json_decref(fields);
            return NULL;
        }
    }
    return fields;
}

static json_t *type_of(const needle__field *field, int32_t *last_id)
{
    *last_id = NEEDLE__MAX(*last_id, field->id);
    if (field->type == NEEDLE__STRUCT)
        return json_pack("{ss so}", "type", "struct", "fields", fields_of(field, NULL, last_id));
    if (field->type == NEEDLE__LIST)
        return json_pack("{ss si so sb}", "type", "list", "element-id", field->children[0].id, "element",
                         type_of(&field->children[0], last_id), "element-required", false);
    if (field->type == NEEDLE__DECIMAL)
        return json_sprintf("decimal(%d, %d)", field->precision, field->scale);
    return json_string(primitive_name(field));
}

/* Schemas are never removed, so the id of each is its position. */
bool needle__published_set_schema(json_t *document, const needle__table_def *table, const bool *left_out)
{
    json_t *schemas = json_object_get(document, "schemas");
    int32_t last_id = (int32_t)json_integer_value(json_object_get(document, "last-column-id"));
    json_t *fields = fields_of(&table->schema, left_out, &last_id);
    size_t id = 0;
    while (id < json_array_size(schemas) &&
           !json_equal(json_object_get(json_array_get(schemas, id), "fields"), fields))
        id++;
    bool fits = id < json_array_size(schemas) ||
                json_array_append_new(schemas, json_pack("{ss sI sO}", "type", "struct", "schema-id",
                                                         (json_int_t)id, "fields", fields)) == 0;
    json_decref(fields);
    return fits && json_object_set_new(document, "current-schema-id", json_integer((json_int_t)id)) == 0 &&
           json_object_set_new(document, "last-column-id", json_integer(last_id)) == 0;
}
