/* Builds the fields, nodes and leaves of a schema from the flat list of its elements. */
#include "parquet/metadata/schema.h"

#include <stdio.h>

#include "base/memory.h"
#include "parquet/format/format.h"

enum { MAX_PATH_TEXT = 1024 }; /* paths only label messages, so a longer one is cut */

typedef struct {
    needle__arena *arena;
    needle__schema *schema;
    size_t next;             /* element */
    needle__java_zone *zone; /* of the last leaf in the legacy calendar */
    needle_error *err;
} builder;

/* What a field inherits from those around it. */
typedef struct {
    const char *path;
    uint8_t rep, slot_def, def;
    int depth;
} place;

static needle_status build_field(builder *b, place at, needle__field *field, needle__node *node);
static needle_status build_value(builder *b, place at, needle__field *field, needle__node *node);

static const needle__element *peek(const builder *b, size_t ahead)
{
    return b->next + ahead < b->schema->element_count ? &b->schema->elements[b->next + ahead] : NULL;
}

static needle_status malformed(const builder *b, const char *what)
{
    return needle__fail(b->err, NEEDLE_ECORRUPT, "its schema is damaged: %s", what);
}

static bool is_group(const needle__element *e)
{
    return e->child_count > 0 || e->physical < 0;
}

/* Consumes an element, and adds its name to the path. */
static needle_status enter(builder *b, place *at)
{
    char path[MAX_PATH_TEXT];
    snprintf(path, sizeof path, "%.*s%s%.*s", MAX_PATH_TEXT / 2 - 1, at->path, *at->path ? "." : "",
             MAX_PATH_TEXT / 2 - 1, b->schema->elements[b->next++].name);
    at->path = needle__arena_text(b->arena, path);
    return at->path ? NEEDLE_OK : needle__no_memory(b->err);
}

static needle_status begin_nested(builder *b, place *at, needle__type type, size_t count,
                                  needle__field *field, needle__node *node)
{
    if (++at->depth >= NEEDLE__MAX_DEPTH)
        return needle__fail(b->err, NEEDLE_ELIMIT, "its schema nests deeper than the limit of %d levels",
                            NEEDLE__MAX_DEPTH);
    if (count > b->schema->element_count - b->next)
        return malformed(b, "a group has more children than the list holds");
    field->type = type;
    field->child_count = count;
    field->children = needle__arena_alloc(b->arena, count, sizeof *field->children);
    node->children = needle__arena_alloc(b->arena, count, sizeof *node->children);
    if (type != NEEDLE__STRUCT) {
        at->rep++;
        at->slot_def = ++at->def;
    }
    return field->children && node->children ? NEEDLE_OK : needle__no_memory(b->err);
}

static void begin_node(const builder *b, place at, needle__node *node)
{
    *node = (needle__node){
        .first_leaf = (uint32_t)b->schema->leaf_count, .rep = at.rep, .slot_def = at.slot_def, .def = at.def};
}

static needle_status end_node(const builder *b, needle__node *node)
{
    node->leaf_count = (uint32_t)b->schema->leaf_count - node->first_leaf;
    return NEEDLE_OK;
}

static needle_status build_struct(builder *b, place at, size_t count, needle__field *field,
                                  needle__node *node)
{
    NEEDLE__TRY(begin_nested(b, &at, NEEDLE__STRUCT, count, field, node));
    for (size_t i = 0; i < count; i++)
        NEEDLE__TRY(build_field(b, at, &field->children[i], &node->children[i]));
    return end_node(b, node);
}

/* LogicalTypes.md, "Lists", backward-compatibility rules: whether the repeated field is itself the element.
 */
static bool repeats_element(const needle__element *list, const needle__element *repeated,
                            const needle__element *inner)
{
    size_t stem = strlen(list->name);
    return repeated->child_count != 1 || !inner || inner->repetition == NEEDLE__REPEATED ||
           strcmp(repeated->name, "array") == 0 ||
           (strncmp(repeated->name, list->name, stem) == 0 && strcmp(repeated->name + stem, "_tuple") == 0);
}

static needle_status build_list(builder *b, place at, const needle__element *list, bool is_map,
                                needle__field *field, needle__node *node)
{
    const needle__element *repeated = peek(b, 0);
    if (list->child_count != 1 || !repeated || repeated->repetition != NEEDLE__REPEATED)
        return malformed(b, "a list or map must hold one repeated field");
    if (is_map && repeated->child_count == 2) {
        NEEDLE__TRY(begin_nested(b, &at, NEEDLE__MAP, 1, field, node));
        NEEDLE__TRY(enter(b, &at));
        field->children->name = repeated->name;
        begin_node(b, at, node->children);
        NEEDLE__TRY(build_struct(b, at, 2, field->children, node->children));
        field->children->children[0].nullable = false; /* some writers mark keys optional */
        return end_node(b, node);
    }

    /* A map with no values is a list of its keys. */
    NEEDLE__TRY(begin_nested(b, &at, NEEDLE__LIST, 1, field, node));
    if (is_map ? repeated->child_count != 1 : repeats_element(list, repeated, peek(b, 1))) {
        NEEDLE__TRY(build_value(b, at, field->children, node->children));
    } else {
        NEEDLE__TRY(enter(b, &at));
        NEEDLE__TRY(build_field(b, at, field->children, node->children));
    }
    return end_node(b, node);
}

static needle_status find_zone(builder *b, const char *name, const needle__java_zone **out)
{
    if (!b->zone || strcmp(b->zone->name, name) != 0) {
        b->zone = needle__arena_alloc(b->arena, 1, sizeof *b->zone);
        if (!b->zone)
            return needle__no_memory(b->err);
        *b->zone = needle__java_zone_find(name);
    }
    *out = b->zone;
    return NEEDLE_OK;
}

static needle_status build_leaf(builder *b, place at, const needle__element *e, needle__field *field,
                                needle__node *node)
{
    static const uint32_t widths[] = {0, 4, 8, 12, 4, 8, 0};
    NEEDLE__TRY(needle__element_type(e, field, b->err));
    field->nullable |= field->type == NEEDLE__NULL;
    const needle__java_zone *legacy = NULL;
    if (e->legacy_zone && (field->type == NEEDLE__DATE || field->type == NEEDLE__TIMESTAMP))
        NEEDLE__TRY(find_zone(b, e->legacy_zone, &legacy));
    b->schema->leaves[b->schema->leaf_count++] = (needle__leaf){
        .field = field,
        .path = at.path,
        .physical = (uint32_t)e->physical,
        .width = e->physical == NEEDLE__PHYSICAL_FIXED ? (uint32_t)e->length : widths[e->physical],
        .max_def = at.def,
        .max_rep = at.rep,
        .storage = (uint8_t)e->storage,
        .legacy = legacy,
    };
    return end_node(b, node);
}

/* An index stores no annotations, but the writer must learn that a stored interval may be negative. */
static const needle__annotation *annotation_of(const needle__element *e)
{
    static const needle__annotation is_signed = {.storage = NEEDLE__STORAGE_SIGNED_INTERVAL};
    static const needle__annotation months = {.storage = NEEDLE__STORAGE_MONTHS};
    if (!e->annotation && e->storage == NEEDLE__STORAGE_SIGNED_INTERVAL)
        return &is_signed;
    if (!e->annotation && e->storage == NEEDLE__STORAGE_MONTHS)
        return &months;
    return e->annotation;
}

/* Builds the next element, whose repetition the caller has dealt with. */
static needle_status build_value(builder *b, place at, needle__field *field, needle__node *node)
{
    const needle__element *e = &b->schema->elements[b->next];
    NEEDLE__TRY(enter(b, &at));
    field->name = e->name;
    field->id = e->id;
    field->has_id = e->has_id;
    field->annotation = annotation_of(e);
    begin_node(b, at, node);
    node->element = e;
    if (!is_group(e))
        return build_leaf(b, at, e, field, node);
    if (e->child_count <= 0)
        return needle__fail(b->err, NEEDLE_EUNSUPPORTED, "column \"%s\" is a group with no fields", at.path);

    bool is_map = e->logical == NEEDLE__LOGICAL_MAP || e->converted == NEEDLE__CONVERTED_MAP ||
                  (e->converted == NEEDLE__CONVERTED_MAP_KEY_VALUE && e->child_count == 1);
    if (e->storage == NEEDLE__STORAGE_VARIANT)
        return build_struct(b, at, (size_t)e->child_count, field, node);
    if (is_map || e->logical == NEEDLE__LOGICAL_LIST || e->converted == NEEDLE__CONVERTED_LIST)
        return build_list(b, at, e, is_map, field, node);
    return build_struct(b, at, (size_t)e->child_count, field, node);
}

static needle_status build_field(builder *b, place at, needle__field *field, needle__node *node)
{
    const needle__element *e = peek(b, 0);
    if (!e)
        return malformed(b, "a group has more children than the list holds");
    if (e->repetition < NEEDLE__REQUIRED || e->repetition > NEEDLE__REPEATED)
        return malformed(b, "a field has an unknown repetition");
    if (e->repetition != NEEDLE__REPEATED) {
        field->nullable = e->repetition == NEEDLE__OPTIONAL;
        at.def += field->nullable;
        return build_value(b, at, field, node);
    }

    /* A bare repeated field is a list that is never null. */
    *field = (needle__field){.name = e->name, .id = e->id, .has_id = e->has_id};
    begin_node(b, at, node);
    NEEDLE__TRY(begin_nested(b, &at, NEEDLE__LIST, 1, field, node));
    NEEDLE__TRY(build_value(b, at, field->children, node->children));
    field->children->has_id = false;
    return end_node(b, node);
}

static bool flag_variants(const needle__field *field, needle__node *node)
{
    node->has_variant = needle__node_is_variant(node);
    for (size_t i = 0; i < field->child_count; i++)
        node->has_variant |= flag_variants(&field->children[i], &node->children[i]);
    return node->has_variant;
}

/* Gives each variant below `field` the type of `form`. */
static bool replace_variants(needle__arena *arena, needle__field *field, const needle__node *node,
                             const needle__field *form)
{
    if (needle__node_is_variant(node)) {
        field->type = form->type;
        field->child_count = form->child_count;
        field->children = needle__arena_copy(arena, form->children, form->child_count * sizeof *form);
        return field->children != NULL;
    }
    bool ok = true;
    for (size_t i = 0; ok && node->has_variant && i < field->child_count; i++)
        ok = replace_variants(arena, &field->children[i], &node->children[i], form);
    return ok;
}

static bool present_variants(needle__arena *arena, needle__schema *schema)
{
    schema->stored = &schema->root;
    if (!flag_variants(&schema->root, &schema->node))
        return true;
    schema->stored = needle__arena_copy(arena, &schema->root, sizeof schema->root);
    return schema->stored && needle__field_copy(arena, schema->stored, &schema->root) &&
           replace_variants(arena, &schema->root, &schema->node, &(needle__field){.type = NEEDLE__JSON});
}

needle_status needle__schema_keep_variants(needle__arena *arena, needle__schema *schema, needle_error *err)
{
    needle__field parts[] = {{.name = "metadata", .type = NEEDLE__BINARY},
                             {.name = "value", .type = NEEDLE__BINARY}};
    needle__field form = {.type = NEEDLE__STRUCT, .child_count = NEEDLE__COUNT(parts), .children = parts};
    return replace_variants(arena, &schema->root, &schema->node, &form) ? NEEDLE_OK : needle__no_memory(err);
}

needle_status needle__schema_build(needle__arena *arena, const needle__element *elements, size_t count,
                                   needle__schema **out, needle_error *err)
{
    needle__schema *schema = needle__arena_alloc(arena, 1, sizeof *schema);
    needle__leaf *leaves = needle__arena_alloc(arena, count, sizeof *leaves);
    *out = NULL;
    if (!schema || !leaves)
        return needle__no_memory(err);
    *schema =
        (needle__schema){.root.name = "", .leaves = leaves, .elements = elements, .element_count = count};

    builder b = {.arena = arena, .schema = schema, .next = 1, .err = err};
    if (count == 0 || elements[0].child_count < 0)
        return malformed(&b, "it has no root");
    NEEDLE__TRY(
        build_struct(&b, (place){.path = ""}, (size_t)elements[0].child_count, &schema->root, &schema->node));
    if (b.next != count)
        return malformed(&b, "it lists fields that belong to no group");
    if (!needle__field_name_apart(arena, &schema->root) || !present_variants(arena, schema))
        return needle__no_memory(err);
    *out = schema;
    return NEEDLE_OK;
}
