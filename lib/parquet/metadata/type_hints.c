/* Applies the type hints. This file reads those of the schema's own annotations, of GeoParquet and of
 * pandas. */
#include "parquet/metadata/type_hints.h"

#include <assert.h>

#include "base/json_load.h"
#include "parquet/format/format.h"

needle__element *needle__amend(needle__amender *a, const needle__node *node)
{
    assert(node->element);
    a->amended = true;
    return a->elements + (node->element - a->elements);
}

needle__annotation *needle__amend_annotation(needle__amender *a, const needle__node *node)
{
    needle__element *e = needle__amend(a, node);
    if (!e->annotation)
        e->annotation = needle__arena_alloc(a->arena, 1, sizeof *e->annotation);
    a->out_of_memory |= !e->annotation;
    return e->annotation ? e->annotation : &a->spare;
}

void needle__amend_storage(needle__amender *a, const needle__node *node, needle__storage storage)
{
    needle__amend(a, node)->storage = storage;
    needle__amend_annotation(a, node)->storage = storage;
}

void needle__amend_duration(needle__amender *a, const needle__node *node, int32_t scale)
{
    needle__element *e = needle__amend(a, node);
    e->storage = NEEDLE__STORAGE_DURATION;
    e->scale = scale;
}

void needle__amend_json(needle__amender *a, const needle__node *node, needle__note note, const json_t *value)
{
    const size_t flags = JSON_COMPACT | JSON_SORT_KEYS | JSON_ENCODE_ANY;
    size_t size = json_dumpb(value, NULL, 0, flags);
    char *text = needle__arena_alloc(a->arena, size, 1);
    if (size > 0 && text && json_dumpb(value, text, size, flags) == size)
        needle__amend_annotation(a, node)->notes[note] = (needle__bytes){(const uint8_t *)text, size};
    else
        a->out_of_memory = true;
}

json_t *needle__amender_load(needle__amender *a, const char *name)
{
    const needle__bytes *text = needle__footer_find(a->footer, name);
    json_t *json = NULL;
    if (text)
        a->out_of_memory |= needle__json_load(text->next, text->left, 0, &json, NULL, NULL) != NEEDLE_OK;
    return json;
}

bool needle__node_is_bare(const needle__node *node, int32_t physical)
{
    const needle__element *e = node->element;
    if (!e || e->child_count > 0 || e->physical != physical)
        return false;
    if (e->logical == NEEDLE__LOGICAL_INTEGER)
        return e->flag && e->precision >= 32;
    return e->logical == NEEDLE__LOGICAL_NONE &&
           (e->converted == NEEDLE__CONVERTED_NONE || e->converted == NEEDLE__CONVERTED_INT_32 ||
            e->converted == NEEDLE__CONVERTED_INT_64);
}

/* Early Iceberg writers left the annotation out. They give an id to every field but those inside a variant.
 */
static bool is_iceberg_variant(const needle__field *field)
{
    size_t named =
        (needle__field_find(field, "value") >= 0) + (needle__field_find(field, "typed_value") >= 0);
    if (!field->has_id || named == 0 || field->child_count != named + 1)
        return false;
    for (size_t i = 0; i < field->child_count; i++) {
        if (field->children[i].has_id)
            return false;
    }
    ptrdiff_t metadata = needle__field_find(field, "metadata");
    return metadata >= 0 && field->children[metadata].type == NEEDLE__BINARY &&
           !field->children[metadata].nullable;
}

static bool has_no_counterpart(int32_t logical)
{
    return logical == NEEDLE__LOGICAL_ENUM || logical == NEEDLE__LOGICAL_BSON ||
           logical > NEEDLE__LOGICAL_VARIANT;
}

static void read_element(needle__amender *a, const needle__field *field, const needle__node *node)
{
    const needle__element *e = node->element;
    if (field->type == NEEDLE__STRUCT && (e->logical == NEEDLE__LOGICAL_VARIANT || is_iceberg_variant(field)))
        needle__amend_storage(a, node, NEEDLE__STORAGE_VARIANT);
    else if (field->type == NEEDLE__FIXED && e->converted == NEEDLE__CONVERTED_INTERVAL &&
             e->length == NEEDLE__INTERVAL_BYTES)
        needle__amend(a, node)->storage = NEEDLE__STORAGE_INTERVAL;
    else if (field->type == NEEDLE__TIME && e->logical == NEEDLE__LOGICAL_TIME && e->flag)
        needle__amend_annotation(a, node)->storage = NEEDLE__STORAGE_UTC_TIME;
    else if (field->type == NEEDLE__TIMESTAMP && e->physical == NEEDLE__PHYSICAL_INT96)
        needle__amend_annotation(a, node)->storage = NEEDLE__STORAGE_INT96;
    else if (field->type == NEEDLE__TIMESTAMP && e->logical == NEEDLE__LOGICAL_NONE)
        needle__amend_annotation(a, node)->storage = NEEDLE__STORAGE_CONVERTED_ONLY;

    if (has_no_counterpart(e->logical) && field->type != NEEDLE__LIST && field->type != NEEDLE__MAP)
        needle__amend_annotation(a, node)->notes[NEEDLE__NOTE_LOGICAL_TYPE] = e->logical_thrift;
    if (needle__field_is_bytes(field) &&
        (e->converted == NEEDLE__CONVERTED_ENUM || e->converted == NEEDLE__CONVERTED_BSON))
        needle__amend_annotation(a, node)->converted = e->converted;
}

static void read_elements(needle__amender *a, const needle__field *field, const needle__node *node)
{
    if (node->element)
        read_element(a, field, node);
    for (size_t i = 0; i < field->child_count; i++)
        read_elements(a, &field->children[i], &node->children[i]);
}

/* The bounding box and the kinds of geometry describe only this file, so a rewrite must not keep them. */
static void read_geo(needle__amender *a)
{
    const needle__schema *schema = a->footer->schema;
    json_t *entry = needle__amender_load(a, NEEDLE__GEO_ENTRY);
    const char *primary = json_string_value(json_object_get(entry, "primary_column"));
    for (size_t i = 0; entry && i < schema->root.child_count; i++) {
        const needle__node *node = &schema->node.children[i];
        const char *name = schema->root.children[i].name;
        json_t *column = json_object_get(json_object_get(entry, "columns"), name);
        if (!json_is_object(column) || !node->element)
            continue;
        json_object_del(column, "bbox");
        a->out_of_memory |= json_object_set_new(column, "geometry_types", json_array()) != 0;
        needle__amend_json(a, node, NEEDLE__NOTE_GEO, column);
        needle__amend_annotation(a, node)->primary_geometry = primary && strcmp(primary, name) == 0;
    }
    json_decref(entry);
}

/* fastparquet stores a timedelta as a time of day, and only this entry tells them apart. */
static void read_pandas(needle__amender *a)
{
    static const char timedelta[] = "timedelta64";
    const needle__schema *schema = a->footer->schema;
    const needle__bytes *text = needle__footer_find(a->footer, "pandas");
    if (!text || text->left == 0 || !memmem(text->next, text->left, timedelta, strlen(timedelta)))
        return;
    json_t *entry = needle__amender_load(a, "pandas"), *columns = json_object_get(entry, "columns");
    for (size_t i = 0; i < json_array_size(columns); i++) {
        const char *name = json_string_value(json_object_get(json_array_get(columns, i), "field_name"));
        const char *type = json_string_value(json_object_get(json_array_get(columns, i), "numpy_type"));
        if (!name || !type || strncmp(type, timedelta, strlen(timedelta)) != 0)
            continue;
        ptrdiff_t at = needle__field_find(&schema->root, name);
        if (at >= 0 && schema->root.children[at].type == NEEDLE__TIME && schema->root.children[at].width == 8)
            needle__amend_duration(a, &schema->node.children[at], schema->root.children[at].scale);
    }
    json_decref(entry);
}

needle_status needle__type_hints_apply(needle__arena *arena, needle__footer *footer,
                                       needle__element *elements, needle_error *err)
{
    needle__amender a = {.arena = arena, .footer = footer, .elements = elements};
    read_elements(&a, &footer->schema->root, &footer->schema->node);
    needle__arrow_hints_read(&a);
    needle__spark_hints_read(&a);
    read_geo(&a);
    read_pandas(&a);
    if (a.out_of_memory)
        return needle__no_memory(err);
    if (!a.amended)
        return NEEDLE_OK;
    return needle__schema_build(arena, elements, footer->schema->element_count, &footer->schema, err);
}
