#include "index/format/included_columns.h"

#include "column/names.h"

static bool is_kept_with_rows(const needle__indexed_column *column)
{
    return column->role == NEEDLE__ROLE_KEY || column->role == NEEDLE__ROLE_TIME ||
           column->role == NEEDLE__ROLE_INPUT;
}

bool needle__inclusion_lists(needle__inclusion inclusion, const needle__field *column)
{
    const needle__settings *settings = inclusion.settings;
    for (size_t i = 0; i < settings->spec.include_count; i++) {
        if (!inclusion.table && needle__name_alike(settings->spec.include[i], column->name))
            return true;
        if (inclusion.table && settings->include_ids && column->has_id &&
            settings->include_ids[i] == column->id)
            return true;
    }
    return false;
}

/* Whether a name such as "a.b" may lead into the column. It goes by names alone, so that every file and the
 * index's schema get the same answer. */
static bool may_lead_into(const char *name, const needle__field *column)
{
    const needle__field holder = {
        .type = NEEDLE__STRUCT, .child_count = 1, .children = (needle__field *)column};
    for (size_t size = 0;; size++) {
        size += strcspn(name + size, ".");
        if (needle__name_find_sized(&holder, name, size) == 0)
            return true;
        if (!name[size])
            return false;
    }
}

static bool holds_id(const needle__field *field, int32_t id)
{
    bool found = field->has_id && field->id == id;
    for (size_t i = 0; !found && i < field->child_count; i++)
        found = holds_id(&field->children[i], id);
    return found;
}

static const needle__field *in_table(const needle__field *parent, const needle__field *field)
{
    ptrdiff_t position = needle__field_pair(parent, field, NEEDLE__BY_ID);
    return position >= 0 ? &parent->children[position] : NULL;
}

bool needle__inclusion_has(needle__inclusion inclusion, const needle__field *column)
{
    const needle__settings *settings = inclusion.settings;
    if (inclusion.table)
        column = in_table(inclusion.table, column);
    if (!column || !needle__settings_include(settings))
        return false;
    for (size_t i = 0; i < settings->column_count; i++) {
        const needle__indexed_column *indexed = &settings->columns[i];
        if (!is_kept_with_rows(indexed))
            continue;
        if (inclusion.table ? indexed->has_id && holds_id(column, indexed->id)
                            : may_lead_into(indexed->name, column))
            return true;
    }
    return needle__inclusion_lists(inclusion, column);
}

/* Copies `from` without the fields that `wanted` lacks. `wanted` is NULL if all fields stay. `entries` tells
 * that the field is the struct of a map's entries, whose children pair by position. */
static bool prune(const needle__field *from, const needle__field *wanted, bool entries, needle__arena *arena,
                  needle__field *out)
{
    *out = *from;
    if (from->type != NEEDLE__INTERVAL) /* whose annotation says which values the writer must hold */
        out->annotation = NULL;
    if (from->child_count == 0)
        return true;
    if (wanted && wanted->type != from->type)
        wanted = NULL;
    out->child_count = 0;
    out->children = needle__arena_alloc(arena, from->child_count, sizeof *out->children);
    if (!out->children)
        return false;
    for (size_t i = 0; i < from->child_count; i++) {
        const needle__field *child = &from->children[i], *match = NULL;
        if (wanted)
            match = from->type == NEEDLE__STRUCT && !entries ? in_table(wanted, child) : &wanted->children[i];
        bool last_chance =
            i + 1 == from->child_count && out->child_count == 0; /* Parquet has no empty struct */
        if (wanted && !match && !last_chance)
            continue;
        if (!prune(child, match, from->type == NEEDLE__MAP, arena, &out->children[out->child_count++]))
            return false;
    }
    return true;
}

needle_status needle__inclusion_project(needle__inclusion inclusion, const needle__field *root,
                                        needle__arena *arena, needle__field *out, needle_error *err)
{
    *out = (needle__field){.name = "", .type = NEEDLE__STRUCT};
    out->children = needle__arena_alloc(arena, root->child_count, sizeof *out->children);
    if (!out->children)
        return needle__no_memory(err);
    for (size_t i = 0; i < root->child_count; i++) {
        const needle__field *column = &root->children[i];
        if (!needle__inclusion_has(inclusion, column))
            continue;
        needle__field *kept = &out->children[out->child_count++];
        if (!prune(column, inclusion.table ? in_table(inclusion.table, column) : NULL, false, arena, kept))
            return needle__no_memory(err);
        kept->nullable = true; /* so that files that differ only in this share a schema */
    }
    return NEEDLE_OK;
}

static size_t count_fields(const needle__field *field)
{
    size_t count = 1;
    for (size_t i = 0; i < field->child_count; i++)
        count += count_fields(&field->children[i]);
    return count;
}

needle_status needle__inclusion_omits(needle__inclusion inclusion, const needle__field *root, bool *out,
                                      needle_error *err)
{
    needle__arena arena = {0};
    needle__field projection;
    needle_status st = needle__inclusion_project(inclusion, root, &arena, &projection, err);
    *out = st == NEEDLE_OK && count_fields(&projection) < count_fields(root);
    needle__arena_release(&arena);
    return st;
}
