#include "parquet/write/plan.h"

#include "base/memory.h"
#include "base/utf8.h"
#include "parquet/write/geometry.h"

/* The way from the root to the field being visited. */
typedef struct {
    needle__arena *arena;
    needle__out_plan *plan;
    uint32_t steps[NEEDLE__MAX_DEPTH];
    const char *names[NEEDLE__MAX_DEPTH + 1];
} walk;

typedef struct {
    size_t depth, name_count;
    uint8_t def, rep;
} position;

/* The fewest bytes whose two's complement holds this many digits: log2(10) is just under 3.322. */
static uint32_t decimal_bytes(int32_t precision)
{
    return ((uint32_t)precision * 3322 / 1000 + 2 + 7) / 8;
}

/* An annotation's storage counts only while the field still has the type that it was made for. */
static needle__storage storage_of(const needle__field *field)
{
    needle__storage wanted = needle__field_annotation(field)->storage;
    switch (field->type) {
    case NEEDLE__DURATION:
        return NEEDLE__STORAGE_DURATION;
    case NEEDLE__INTERVAL:
        return wanted == NEEDLE__STORAGE_MONTHS || wanted == NEEDLE__STORAGE_SIGNED_INTERVAL
                   ? wanted
                   : NEEDLE__STORAGE_INTERVAL;
    case NEEDLE__DECIMAL:
        return wanted == NEEDLE__STORAGE_INT128 || wanted == NEEDLE__STORAGE_UINT128 ? wanted
                                                                                     : NEEDLE__STORAGE_USUAL;
    case NEEDLE__TIMESTAMP:
        return wanted == NEEDLE__STORAGE_INT96 ? wanted : NEEDLE__STORAGE_USUAL;
    default:
        return NEEDLE__STORAGE_USUAL;
    }
}

/* False for a storage that leaves the choice to the type. */
static bool follow_storage(needle__out_leaf *leaf)
{
    static const struct {
        needle__physical physical;
        uint32_t width;
    } forms[NEEDLE__STORAGE_COUNT] = {
        [NEEDLE__STORAGE_INTERVAL] = {NEEDLE__PHYSICAL_FIXED, NEEDLE__INTERVAL_BYTES},
        [NEEDLE__STORAGE_SIGNED_INTERVAL] = {NEEDLE__PHYSICAL_FIXED, NEEDLE__INTERVAL_BYTES},
        [NEEDLE__STORAGE_MONTHS] = {NEEDLE__PHYSICAL_INT32, 4},
        [NEEDLE__STORAGE_INT128] = {NEEDLE__PHYSICAL_FIXED, 16},
        [NEEDLE__STORAGE_UINT128] = {NEEDLE__PHYSICAL_FIXED, 16},
        [NEEDLE__STORAGE_INT96] = {NEEDLE__PHYSICAL_INT96, NEEDLE__INT96_BYTES},
    };
    leaf->physical = forms[leaf->storage].physical;
    leaf->width = forms[leaf->storage].width;
    return leaf->width > 0;
}

static void choose_physical(needle__out_leaf *leaf)
{
    const needle__field *field = leaf->field;
    bool is_foreign = needle__field_annotation(field)->notes[NEEDLE__NOTE_LOGICAL_TYPE].left > 0;
    leaf->storage = storage_of(field);
    if (follow_storage(leaf)) {
        leaf->unordered = true;
        return;
    }
    leaf->unordered = is_foreign && !needle__field_is_text(field);
    bool number = field->type != NEEDLE__FIXED && field->type != NEEDLE__UUID;
    leaf->width = field->width;
    if (field->type == NEEDLE__DECIMAL) {
        number = field->precision <= 18;
        if (number)
            leaf->width = field->precision <= 9 ? 4 : 8;
        else
            leaf->width = decimal_bytes(field->precision);
    }
    if (field->type == NEEDLE__BOOL) {
        leaf->physical = NEEDLE__PHYSICAL_BOOLEAN;
        leaf->width = 1;
    } else if (needle__field_is_bytes(field)) {
        leaf->physical = NEEDLE__PHYSICAL_BYTE_ARRAY;
    } else if (!number || (field->type == NEEDLE__FLOAT && field->width == 2)) {
        leaf->physical = NEEDLE__PHYSICAL_FIXED;
    } else if (field->type == NEEDLE__FLOAT) {
        leaf->physical = field->width == 4 ? NEEDLE__PHYSICAL_FLOAT : NEEDLE__PHYSICAL_DOUBLE;
    } else {
        leaf->width = NEEDLE__MAX(leaf->width, 4);
        leaf->physical = leaf->width == 4 ? NEEDLE__PHYSICAL_INT32 : NEEDLE__PHYSICAL_INT64;
    }
}

static const char *why_unwritable(const needle__field *field)
{
    if (!needle__utf8_valid(field->name, strlen(field->name)))
        return "a name that is not UTF-8";
    if (needle__field_annotation(field)->conflicting)
        return "values that its files annotate differently, such as geometries in two coordinate systems";
    if (field->type == NEEDLE__STRUCT && field->child_count == 0)
        return "a struct with no fields";
    if (field->type == NEEDLE__FIXED && field->width == 0)
        return "fixed-size binary of no bytes";
    if (field->type == NEEDLE__DECIMAL && (field->scale < 0 || field->scale > field->precision))
        return "a decimal whose scale is negative or above its precision";
    if (field->type == NEEDLE__MAP && field->children[0].children[0].type == NEEDLE__NULL)
        return "a map whose keys are null";
    for (size_t i = 0; i < field->child_count; i++) {
        if (needle__field_find(field, field->children[i].name) != (ptrdiff_t)i)
            return "two fields of one name";
    }
    return NULL;
}

/* LogicalTypes.md, "Nested Types", fixes these names, and that a map's entries and keys are required. */
static void standardize(needle__field *field)
{
    if (field->type == NEEDLE__NULL)
        field->nullable = true;
    if (field->type == NEEDLE__LIST)
        field->children[0].name = "element";
    if (field->type == NEEDLE__MAP) {
        needle__field *entry = &field->children[0];
        entry->name = "key_value";
        entry->children[0].name = "key";
        entry->children[1].name = "value";
        entry->nullable = entry->children[0].nullable = false;
    }
}

static char *join_names(const walk *w, size_t count)
{
    needle__buf path = {0};
    for (size_t i = 0; i < count; i++)
        needle__buf_printf(&path, "%s%s", i ? "." : "", w->names[i]);
    char *text = path.failed ? NULL : needle__arena_copy(w->arena, path.data, path.size);
    needle__buf_release(&path);
    return text;
}

static needle_status add_leaf(walk *w, const needle__field *field, position at, needle_error *err)
{
    needle__out_leaf *leaf = &w->plan->leaves[w->plan->leaf_count++];
    *leaf =
        (needle__out_leaf){.field = field,
                           .steps = needle__arena_copy(w->arena, w->steps, at.depth * sizeof *w->steps),
                           .depth = at.depth,
                           .names = needle__arena_copy(w->arena, w->names, at.name_count * sizeof(char *)),
                           .name_count = at.name_count,
                           .path = join_names(w, at.name_count),
                           .max_def = at.def,
                           .max_rep = at.rep};
    choose_physical(leaf);
    return leaf->steps && leaf->names && leaf->path ? NEEDLE_OK : needle__no_memory(err);
}

static needle_status visit(walk *w, needle__field *field, position at, needle_error *err)
{
    standardize(field);
    const char *fault = at.name_count + 2 > NEEDLE__MAX_DEPTH ? "such deep nesting" : why_unwritable(field);
    if (fault && at.depth == 0)
        return needle__fail(err, NEEDLE_EUNSUPPORTED, "cannot write a schema that has %s",
                            field->child_count ? "two columns of one name" : "no columns");
    if (fault)
        return needle__fail(err, NEEDLE_EUNSUPPORTED, "cannot write column \"%s\": Parquet cannot hold %s",
                            w->names[0], fault);
    w->plan->element_count++;
    at.def += field->nullable;
    if (at.depth > 1)
        NEEDLE__TRY(needle__out_geometry_annotate(w->arena, field, err));
    if (!needle__field_is_nested(field))
        return add_leaf(w, field, at, err);
    if (field->type != NEEDLE__STRUCT) {
        at.def++;
        at.rep++;
    }
    if (field->type == NEEDLE__LIST) {
        w->names[at.name_count++] = "list";
        w->plan->element_count++;
    }
    for (size_t i = 0; i < field->child_count; i++) {
        w->steps[at.depth] = (uint32_t)i;
        w->names[at.name_count] = field->children[i].name;
        NEEDLE__TRY(
            visit(w, &field->children[i], (position){at.depth + 1, at.name_count + 1, at.def, at.rep}, err));
    }
    return NEEDLE_OK;
}

static size_t count_leaves(const needle__field *field)
{
    size_t count = needle__field_is_nested(field) ? 0 : 1;
    for (size_t i = 0; i < field->child_count; i++)
        count += count_leaves(&field->children[i]);
    return count;
}

needle_status needle__out_plan_make(needle__arena *arena, const needle__field *schema, needle__out_plan *out,
                                    needle_error *err)
{
    *out =
        (needle__out_plan){.leaves = needle__arena_alloc(arena, count_leaves(schema), sizeof *out->leaves)};
    if (!out->leaves || !needle__field_copy(arena, schema, &out->root))
        return needle__no_memory(err);
    out->root.name = "schema";
    out->root.nullable = out->root.has_id = false;
    walk w = {.arena = arena, .plan = out};
    NEEDLE__TRY(visit(&w, &out->root, (position){0}, err));
    out->elements = needle__arena_alloc(arena, out->element_count, sizeof *out->elements);
    if (!out->elements)
        return needle__no_memory(err);
    needle__out_plan_list(out);
    return NEEDLE_OK;
}

size_t needle__out_plan_leaf(const needle__out_plan *plan, const needle__path *path)
{
    size_t leaf = 0;
    const needle__field *field = &plan->root;
    for (size_t depth = 0; depth < path->depth; field = &field->children[path->steps[depth++]]) {
        for (size_t i = 0; i < path->steps[depth]; i++)
            leaf += count_leaves(&field->children[i]);
    }
    return leaf;
}
