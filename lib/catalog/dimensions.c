#include "catalog/dimensions.h"

#include "base/memory.h"
#include "catalog/computed.h"
#include "column/names.h"

#define DIMENSIONS "dimensions"

enum { MOST_DIMENSIONS = 63, HIGHEST_ID = 1 << 29 };

static needle_status give_id(json_t *spec, json_t *dimension, needle_error *err)
{
    json_int_t id = json_integer_value(json_object_get(spec, "next_id"));
    bool done = json_object_set_new(dimension, "id", json_integer(id)) == 0 &&
                json_object_set_new(spec, "next_id", json_integer(id + 1)) == 0;
    return done ? NEEDLE_OK : needle__no_memory(err);
}

static needle_status add_one(json_t *spec, const json_t *given, needle_error *err)
{
    const char *text =
        json_string_value(json_is_object(given) ? json_object_get(given, "definition") : given);
    if (!text || !*text)
        return needle__fail(
            err, NEEDLE_EINVAL,
            "a dimension must be text, such as \"country\" or \"lower(email) AS mail:sorted\"");
    if (!json_object_get(spec, DIMENSIONS) && json_object_set_new(spec, DIMENSIONS, json_array()) != 0)
        return needle__no_memory(err);
    json_t *dimension = json_pack("{s:s}", "definition", text);
    if (json_array_append_new(json_object_get(spec, DIMENSIONS), dimension) != 0)
        return needle__no_memory(err);
    return give_id(spec, dimension, err);
}

needle_status needle__dimensions_add(json_t *spec, const json_t *given, needle_error *err)
{
    if (given && !json_is_null(given) && !json_is_array(given))
        return add_one(spec, given, err);
    for (size_t i = 0; i < json_array_size(given); i++)
        NEEDLE__TRY(add_one(spec, json_array_get(given, i), err));
    return NEEDLE_OK;
}

static const char *name_of(const needle__table_dimension *dimension)
{
    return dimension->source.definition->name;
}

static ptrdiff_t find_named(const needle__table_def *t, const char *name)
{
    for (size_t i = 0; i < t->dimension_count; i++) {
        if (needle__name_alike(name_of(&t->dimensions[i]), name))
            return (ptrdiff_t)i;
    }
    return -1;
}

/* A computed column may be computed anew from another column that has widened. */
static bool may_drift(const needle__table_def *t, const needle__key_source *source, const json_t *spec,
                      const needle__field *renamed, const json_t *widened)
{
    for (size_t i = 0; json_object_size(widened) > 0 && i < source->definition->operand_count; i++) {
        const needle__path *path = &source->operands[i].path;
        if (!path->field)
            continue;
        ptrdiff_t now = needle__field_pair(renamed, &t->schema.children[path->steps[0]], NEEDLE__BY_ID);
        const json_t *column = json_array_get(json_object_get(spec, "columns"), (size_t)now);
        if (t->columns[path->steps[0]].expression ||
            json_object_get(widened, json_string_value(json_object_get(column, "name"))))
            return true;
    }
    return false;
}

static needle_status follow(const needle__table_def *t, size_t number, json_t *spec,
                            const needle__field *renamed, const json_t *widened, needle_error *err)
{
    const needle__key_source *source = &t->dimensions[number].source;
    json_t *dimension = json_array_get(json_object_get(spec, DIMENSIONS), number);
    needle__buf text = {0};
    needle_status st = needle__key_source_respell(source, &t->schema, renamed, &text, err);
    if (st == NEEDLE_OK &&
        json_object_set_new(dimension, "definition", json_stringn((const char *)text.data, text.size)) != 0)
        st = needle__no_memory(err);
    needle__buf_release(&text);
    if (st == NEEDLE_EINVAL)
        return needle__error_prefix(err, st, "drop dimension \"%s\" too, or first", source->definition->name);
    return st == NEEDLE_OK && may_drift(t, source, spec, renamed, widened) ? give_id(spec, dimension, err)
                                                                           : st;
}

needle_status needle__dimensions_alter(const needle__table_def *t, json_t *spec, const json_t *names,
                                       const json_t *widened, needle_error *err)
{
    bool dropped[MOST_DIMENSIONS] = {0};
    if (names && !json_is_array(names))
        return needle__fail(err, NEEDLE_EINVAL, "drop_dimensions must be a list of names");
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        ptrdiff_t at = name ? find_named(t, name) : -1;
        if (at < 0)
            return needle__fail(err, NEEDLE_EINVAL, "table \"%s\" has no dimension \"%s\"", t->name,
                                name ? name : "");
        dropped[at] = true;
    }
    needle__field renamed;
    needle_status st = needle__computed_names(json_object_get(spec, "columns"), &renamed, err);
    for (size_t i = t->dimension_count; st == NEEDLE_OK && i-- > 0;) {
        if (dropped[i])
            json_array_remove(json_object_get(spec, DIMENSIONS), i);
        else
            st = follow(t, i, spec, &renamed, widened, err);
    }
    free(renamed.children);
    return st;
}

static needle_status check_stored(const needle__table_def *t, const needle__key_source *source,
                                  needle_error *err)
{
    for (size_t i = 0; i < source->definition->operand_count; i++) {
        const needle__path *path = &source->operands[i].path;
        if (path->field && t->columns[path->steps[0]].kind == NEEDLE__COLUMN_ALIAS)
            return needle__fail(err, NEEDLE_EINVAL,
                                "column \"%s\" is an alias, which no part stores; use its expression instead",
                                t->schema.children[path->steps[0]].name);
    }
    return NEEDLE_OK;
}

static needle_status compile(needle__table_def *t, const char *text, needle__table_dimension *out,
                             needle_error *err)
{
    needle__key_definition *definition = needle__arena_alloc(&t->arena, 1, sizeof *definition);
    out->text = needle__arena_text(&t->arena, text);
    if (!definition || !out->text)
        return needle__no_memory(err);
    NEEDLE__TRY(needle__key_definition_parse(&t->arena, text, true, definition, err));
    if (find_named(t, definition->name) >= 0)
        return needle__fail(err, NEEDLE_EINVAL, "the table has a dimension \"%s\" already", definition->name);
    NEEDLE__TRY(needle__key_source_find(&t->arena, definition, &t->schema, &out->source, err));
    NEEDLE__TRY(needle__key_source_check(&t->arena, &out->source, &t->schema, err));
    return check_stored(t, &out->source, err);
}

static needle_status describe(const needle__key_source *source, json_t *dimension, needle_error *err)
{
    needle__buf type = {0};
    needle__field_describe(source->type, &type);
    bool done = json_object_set_new(dimension, "column", json_string(source->definition->name)) == 0 &&
                json_object_set_new(dimension, "type", json_string(needle__buf_string(&type))) == 0 &&
                json_object_set_new(dimension, "sorted", json_boolean(source->definition->sorted)) == 0 &&
                !type.failed;
    needle__buf_release(&type);
    return done ? NEEDLE_OK : needle__no_memory(err);
}

needle_status needle__dimensions_compile(needle__table_def *t, json_t *spec, needle_error *err)
{
    json_t *list = json_object_get(spec, DIMENSIONS);
    size_t count = json_array_size(list);
    if (count > MOST_DIMENSIONS)
        return needle__fail(err, NEEDLE_ELIMIT, "a table has at most %d dimensions", MOST_DIMENSIONS);
    needle__table_dimension *dimensions = needle__arena_alloc(&t->arena, count, sizeof *dimensions);
    if (!dimensions)
        return needle__no_memory(err);
    for (t->dimensions = dimensions; t->dimension_count < count; t->dimension_count++) {
        json_t *stored = json_array_get(list, t->dimension_count);
        const char *text = json_string_value(json_object_get(stored, "definition"));
        json_int_t id = json_integer_value(json_object_get(stored, "id"));
        if (!text || id <= 0 || id > HIGHEST_ID)
            return needle__fail(err, NEEDLE_EINVAL, "each dimension needs a \"definition\" and an \"id\"");
        needle__table_dimension *dimension = &dimensions[t->dimension_count];
        dimension->id = (int32_t)id;
        needle_status st = compile(t, text, dimension, err);
        if (st != NEEDLE_OK)
            return needle__error_prefix(err, st, "dimension \"%s\"", text);
        NEEDLE__TRY(describe(&dimension->source, stored, err));
    }
    return NEEDLE_OK;
}
