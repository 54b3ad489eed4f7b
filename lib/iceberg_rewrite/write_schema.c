#include "iceberg_rewrite/write_schema.h"

#include "base/memory.h"
#include "parquet/write/plan.h"

static needle_status declare(const json_t *type, bool required, needle__field *field, needle_error *err);

/* Columns of the type `unknown` are never stored. */
static needle_status declare_struct(const json_t *type, needle__field *parent, needle_error *err)
{
    size_t kept = 0;
    for (size_t i = 0; i < parent->child_count; i++) {
        const json_t *member = json_array_get(json_object_get(type, "fields"), i);
        if (parent->children[i].type == NEEDLE__NULL)
            continue;
        parent->children[kept] = parent->children[i];
        NEEDLE__TRY(declare(json_object_get(member, "type"),
                            json_is_true(json_object_get(member, "required")), &parent->children[kept++],
                            err));
    }
    parent->child_count = kept;
    return NEEDLE_OK;
}

static needle_status declare_children(const json_t *type, needle__field *field, needle_error *err)
{
    if (field->type == NEEDLE__STRUCT)
        return declare_struct(type, field, err);
    if (field->type == NEEDLE__LIST)
        return declare(json_object_get(type, "element"),
                       json_is_true(json_object_get(type, "element-required")), field->children, err);
    needle__field *entry = field->children->children;
    NEEDLE__TRY(declare(json_object_get(type, "key"), true, &entry[0], err));
    return declare(json_object_get(type, "value"), json_is_true(json_object_get(type, "value-required")),
                   &entry[1], err);
}

/* Adds what readers of a table can do without: whether a field is required, and what its type is called. */
static needle_status declare(const json_t *type, bool required, needle__field *field, needle_error *err)
{
    field->nullable = !required;
    if (needle__field_is_nested(field)) {
        needle_status st = declare_children(type, field, err);
        return st == NEEDLE_OK ? st : needle__error_prefix(err, st, "in \"%s\"", field->name);
    }
    const char *name = json_is_object(type) ? needle__doc_text(type, "type") : needle__doc_string(type);
    bool spatial = field->type == NEEDLE__BINARY && strcmp(name, "binary") != 0;
    if (spatial || field->type == NEEDLE__JSON || field->type == NEEDLE__NULL)
        return needle__fail(err, NEEDLE_EUNSUPPORTED,
                            "column \"%s\" has the type %s, which Needle cannot rewrite", field->name, name);
    return NEEDLE_OK;
}

static needle_status add_lineage(needle__arena *arena, needle__field *schema, needle_error *err)
{
    needle__field *all = needle__arena_alloc(arena, schema->child_count + 2, sizeof *all);
    if (!all)
        return needle__no_memory(err);
    memcpy(all, schema->children, schema->child_count * sizeof *all);
    needle__field column = {.type = NEEDLE__INT, .width = 8, .has_id = true, .nullable = true};
    column.name = "_row_id";
    column.id = NEEDLE__ICE_ROW_ID;
    all[schema->child_count++] = column;
    column.name = "_last_updated_sequence_number";
    column.id = NEEDLE__ICE_LAST_UPDATED;
    all[schema->child_count++] = column;
    schema->children = all;
    return NEEDLE_OK;
}

needle_status needle__ice_write_schema(needle__arena *arena, const needle__ice_version *version,
                                       needle__field *out, needle_error *err)
{
    if (!needle__field_copy(arena, version->table.metadata.schemas, out))
        return needle__no_memory(err);
    const json_t *current = needle__ice_find_item(version->catalog.metadata, "schemas", "schema-id",
                                                  version->table.metadata.schema_id);
    NEEDLE__TRY(declare_struct(current, out, err));
    if (version->format_version >= 3)
        NEEDLE__TRY(add_lineage(arena, out, err));
    needle__out_plan plan;
    return needle__out_plan_make(arena, out, &plan, err);
}
