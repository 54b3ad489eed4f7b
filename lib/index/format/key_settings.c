/* The settings of keys and dimensions, which unlike other indexed columns may be key paths through lists and
 * JSON, or expressions (expr/key_expr.h). */
#include "index/format/settings.h"

#include "base/json.h"
#include "base/memory.h"

#define OPERANDS_MEMBER "operand_ids"

needle_status needle__settings_define(needle__arena *arena, const char *text, needle__column_role role,
                                      needle__indexed_column *out, needle_error *err)
{
    needle__key_definition *definition = needle__arena_alloc(arena, 1, sizeof *definition);
    if (!definition)
        return needle__no_memory(err);
    NEEDLE__TRY(needle__key_definition_parse(arena, text, role == NEEDLE__ROLE_DIMENSION, definition, err));
    *out = (needle__indexed_column){
        .name = definition->name, .role = role, .sorted = definition->sorted, .definition = definition};
    if (!definition->expression)
        return NEEDLE_OK;
    out->implied = true;
    out->operands = needle__arena_alloc(arena, definition->operand_count, sizeof *out->operands);
    if (!out->operands)
        return needle__no_memory(err);
    for (size_t i = 0; i < definition->operand_count; i++)
        out->operands[i] = (needle__indexed_column){.name = definition->operands[i],
                                                    .role = role,
                                                    .implied = true,
                                                    .is_operand = true,
                                                    .is_whole_name = i == 0};
    return NEEDLE_OK;
}

needle_status needle__settings_resolve(const needle__indexed_column *column, const needle__field *root,
                                       needle__path *out, const char **members, needle_error *err)
{
    const char *unwanted;
    members = members ? members : &unwanted;
    *members = NULL;
    if (column->operands) {
        *out = (needle__path){0};
        return needle__fail(err, NEEDLE_EINVAL, "\"%s\" is an expression, and no column", column->name);
    }
    if (!needle__settings_is_keyed(column) || column->is_whole_name)
        return needle__field_resolve(root, column->name, out, err);
    NEEDLE__TRY(needle__key_path_resolve(root, column->name, out, members, err));
    if (!column->is_operand)
        needle__key_path_enter_lists(out);
    return NEEDLE_OK;
}

const char *needle__settings_members(const needle__indexed_column *column, const needle__field *root,
                                     bool by_id)
{
    needle__path path;
    const char *members;
    if (by_id)
        return column->members_offset > 0 ? column->name + column->members_offset : NULL;
    return needle__settings_resolve(column, root, &path, &members, NULL) == NEEDLE_OK ? members : NULL;
}

static needle_status blame(const needle__indexed_column *column, needle_status st, needle_error *err)
{
    if (st == NEEDLE_OK)
        return st;
    return needle__error_prefix(err, st, "the %s \"%s\"", needle__settings_role_name(column->role),
                                column->definition->text);
}

needle_status needle__settings_source(needle__arena *arena, const needle__indexed_column *column,
                                      const needle__field *root, bool by_id, bool strict,
                                      needle__key_source *out, needle_error *err)
{
    size_t count = column->definition->operand_count;
    *out = (needle__key_source){column->definition, needle__arena_alloc(arena, count, sizeof *out->operands),
                                NULL};
    if (!out->operands)
        return needle__no_memory(err);
    for (size_t i = 0; i < count; i++) {
        const needle__indexed_column *operand = column->operands ? &column->operands[i] : column;
        NEEDLE__TRY(needle__settings_locate(operand, root, by_id, &out->operands[i].path, err));
        out->operands[i].members = needle__settings_members(operand, root, by_id);
    }
    return blame(column, needle__key_source_check(arena, out, strict ? root : NULL, err), err);
}

/* The items of a list need not have an id. */
static const needle__field *last_named(const needle__field *field, const needle__path *path)
{
    const needle__field *named = NULL;
    for (size_t i = 0; i < path->depth; i++) {
        if (field->type != NEEDLE__LIST)
            named = &field->children[path->steps[i]];
        field = &field->children[path->steps[i]];
    }
    return named;
}

static needle_status pin_path(needle__indexed_column *column, const needle__field *table, needle_error *err)
{
    needle__path path;
    NEEDLE__TRY(needle__settings_locate(column, table, false, &path, err));
    if (!path.field && !column->implied)
        return needle__settings_missing(column, table, err);
    const char *members = needle__settings_members(column, table, false);
    const needle__field *named = path.field ? last_named(table, &path) : NULL;
    column->has_id = named && named->has_id;
    column->id = column->has_id ? named->id : 0;
    column->members_offset = members ? (size_t)(members - column->name) : 0;
    return NEEDLE_OK;
}

needle_status needle__settings_pin_column(needle__indexed_column *column, const needle__field *table,
                                          needle_error *err)
{
    if (!column->operands)
        return pin_path(column, table, err);
    for (size_t i = 0; i < needle__settings_operand_count(column); i++)
        NEEDLE__TRY(pin_path(&column->operands[i], table, err));
    needle__arena arena = {0};
    needle__key_source source;
    needle_status st = needle__settings_source(&arena, column, table, false, true, &source, err);
    needle__arena_release(&arena);
    return st;
}

ptrdiff_t needle__settings_counterpart(const needle__settings *earlier, const needle__indexed_column *column)
{
    for (size_t i = 0; i < earlier->column_count; i++) {
        const needle__indexed_column *other = &earlier->columns[i];
        if (other->role == column->role && strcmp(other->name, column->name) == 0)
            return (ptrdiff_t)i;
    }
    return -1;
}

/* Adds one dimension to `texts`, which has the settings' dimensions and then *count - that many new ones. */
static needle_status list_dimension(needle__arena *arena, const needle__settings *settings, const char *text,
                                    const needle__field *table, const char **texts, size_t *count,
                                    bool *changed, needle_error *err)
{
    needle__indexed_column given;
    NEEDLE__TRY(needle__settings_define(arena, text, NEEDLE__ROLE_DIMENSION, &given, err));
    for (size_t i = 0; i < settings->spec.dimension_count; i++) {
        const needle__indexed_column *stored = &settings->columns[needle__settings_dimension(settings, i)];
        bool same = needle__settings_same_column(stored, &given, table);
        if (!same && strcmp(stored->name, given.name) != 0)
            continue;
        if (!same || (stored->sorted && !given.sorted))
            return needle__fail(err, NEEDLE_EINVAL,
                                "the index was built with the dimension \"%s\", not \"%s\"; leave that "
                                "setting out, or give the new dimension another name with AS",
                                settings->spec.dimensions[i], text);
        if (stored->sorted == given.sorted)
            return NEEDLE_OK;
        char *sorted = needle__format("%s:sorted", settings->spec.dimensions[i]);
        texts[i] = sorted ? needle__arena_text(arena, sorted) : NULL;
        free(sorted);
        *changed = true;
        return texts[i] ? NEEDLE_OK : needle__no_memory(err);
    }
    texts[(*count)++] = text;
    *changed = true;
    return NEEDLE_OK;
}

needle_status needle__settings_add_dimensions(needle__arena *arena, needle__settings *settings,
                                              const needle_index_spec *given, const needle__field *table,
                                              bool *changed, needle_error *err)
{
    needle_index_spec spec = settings->spec;
    const char **texts =
        needle__arena_alloc(arena, spec.dimension_count + given->dimension_count, sizeof *texts);
    *changed = false;
    if (!texts)
        return needle__no_memory(err);
    for (size_t i = 0; i < spec.dimension_count; i++)
        texts[i] = spec.dimensions[i];
    for (size_t i = 0; i < given->dimension_count; i++)
        NEEDLE__TRY(list_dimension(arena, settings, given->dimensions[i], table, texts, &spec.dimension_count,
                                   changed, err));
    if (!*changed)
        return NEEDLE_OK;

    needle__settings wider;
    spec.dimensions = texts;
    NEEDLE__TRY(needle__settings_parse(arena, &spec, &wider, err));
    for (needle__indexed_column *c = wider.columns; c < wider.columns + wider.column_count; c++) {
        ptrdiff_t at = needle__settings_counterpart(settings, c);
        if (at >= 0) {
            c->has_id = settings->columns[at].has_id;
            c->id = settings->columns[at].id;
            c->members_offset = settings->columns[at].members_offset;
            c->operands = settings->columns[at].operands;
        } else if (table) {
            NEEDLE__TRY(needle__settings_pin_column(c, table, err));
        }
    }
    wider.whole_keys = settings->whole_keys;
    wider.include_ids = settings->include_ids;
    *settings = wider;
    return NEEDLE_OK;
}

static void write_tie(const needle__indexed_column *column, needle__buf *out)
{
    needle__json_open(out, NULL, '[');
    if (column->has_id) {
        needle__json_int(out, NULL, column->id);
        needle__json_uint(out, NULL, column->members_offset);
    }
    needle__json_close(out, ']');
}

void needle__settings_write_operands(const needle__settings *settings, needle__buf *out)
{
    bool needed = false;
    for (size_t i = 0; i < settings->column_count; i++)
        needed |= settings->columns[i].operands || settings->columns[i].members_offset > 0;
    if (!needed)
        return;
    needle__json_open(out, OPERANDS_MEMBER, '[');
    for (const needle__indexed_column *c = settings->columns; c < settings->columns + settings->column_count;
         c++) {
        for (size_t i = 0; c->definition && i < c->definition->operand_count; i++)
            write_tie(c->operands ? &c->operands[i] : c, out);
    }
    needle__json_close(out, ']');
}

static void read_tie(const cJSON *tie, needle__indexed_column *column)
{
    const cJSON *id = cJSON_GetArrayItem(tie, 0), *offset = cJSON_GetArrayItem(tie, 1);
    if (!offset || offset->valueint < 0 || (size_t)offset->valueint > strlen(column->name))
        return;
    column->has_id = true;
    column->id = id->valueint;
    column->members_offset = (size_t)offset->valueint;
}

void needle__settings_read_operands(const cJSON *json, needle__settings *settings)
{
    const cJSON *ties = cJSON_GetObjectItemCaseSensitive(json, OPERANDS_MEMBER);
    const cJSON *tie = ties ? ties->child : NULL;
    for (needle__indexed_column *c = settings->columns; c < settings->columns + settings->column_count; c++) {
        if (c->operands && c->has_id) { /* release 0.1.0 took every definition for the name of a column */
            c->operands->has_id = true;
            c->operands->id = c->id;
        }
        for (size_t i = 0; tie && c->definition && i < c->definition->operand_count; i++, tie = tie->next)
            read_tie(tie, c->operands ? &c->operands[i] : c);
    }
}
