#include "index/format/settings.h"

#include "base/json.h"
#include "base/memory.h"
#include "base/options.h"
#include "base/utf8.h"
#include "column/key.h"
#include "column/names.h"
#include "column/scalar.h"
#include "column/text.h"
#include "index/format/declared_types.h"

enum { BINDING_VERSION = 2 }; /* of the rules that find a column in a file; release 0.1.0 stores none */

const char *needle__settings_role_name(needle__column_role role)
{
    static const char *const names[] = {"key column", "time column", "dimension", "covering column"};
    return names[role];
}

static needle_status copy_text(needle__arena *arena, const char **text, const char *what, needle_error *err)
{
    if (!needle__utf8_valid(*text, strlen(*text)))
        return needle__fail(err, NEEDLE_EINVAL, "the %s \"%s\" is not UTF-8", what, *text);
    *text = needle__arena_text(arena, *text);
    return *text ? NEEDLE_OK : needle__no_memory(err);
}

/* Adds a column for each name, and replaces *names by a copy. */
static needle_status add_columns(needle__arena *arena, needle__settings *s, const char *const **names,
                                 size_t count, needle__column_role role, needle_error *err)
{
    const char *what = needle__settings_role_name(role),
               **copies = needle__arena_alloc(arena, count, sizeof *copies);
    if (!copies)
        return needle__no_memory(err);
    for (size_t i = 0; i < count; i++) {
        copies[i] = *names ? (*names)[i] : NULL;
        if (!copies[i] || !copies[i][0])
            return needle__fail(err, NEEDLE_EINVAL, "the name of a %s is empty", what);
        NEEDLE__TRY(copy_text(arena, &copies[i], what, err));
        needle__indexed_column column = {.name = copies[i], .role = role};
        if (needle__settings_is_keyed(&column))
            NEEDLE__TRY(needle__settings_define(arena, copies[i], role, &column, err));
        for (size_t earlier = s->column_count - i; earlier < s->column_count; earlier++) {
            if (strcmp(s->columns[earlier].name, column.name) == 0)
                return needle__fail(err, NEEDLE_EINVAL, "the %s \"%s\" is given twice", what, column.name);
        }
        s->columns[s->column_count++] = column;
    }
    *names = copies;
    return NEEDLE_OK;
}

int64_t needle__settings_time_unit_ns(const needle__settings *settings, const needle__field *field)
{
    if (settings->epoch_unit != NEEDLE__EPOCH_NONE &&
        (field->type == NEEDLE__INT || field->type == NEEDLE__UINT))
        return (int64_t)needle__powers_of_ten[9 - needle__epoch_scale(settings->epoch_unit)];
    return needle__time_unit_ns(field);
}

static needle_status set_epoch_unit(needle__settings *settings, const char *name, needle_error *err)
{
    NEEDLE__TRY(needle__epoch_parse(name, &settings->epoch_unit, err));
    settings->spec.epoch_unit = name ? needle__epoch_name(settings->epoch_unit) : NULL;
    return NEEDLE_OK;
}

/* Parses the spec's column types, and replaces them by a copy. */
static needle_status keep_column_types(needle__arena *arena, needle__settings *settings, needle_error *err)
{
    needle_index_spec *spec = &settings->spec;
    NEEDLE__TRY(needle__declared_parse(arena, spec, &settings->declared, err));
    const char **copies = needle__arena_alloc(arena, spec->column_type_count, sizeof *copies);
    if (!copies)
        return needle__no_memory(err);
    for (size_t i = 0; i < spec->column_type_count; i++) {
        copies[i] = spec->column_types[i];
        NEEDLE__TRY(copy_text(arena, &copies[i], "column type", err));
    }
    spec->column_types = copies;
    return NEEDLE_OK;
}

/* Replaces the list of included columns by a copy of that in `given`. */
static needle_status keep_include(needle__arena *arena, needle__settings *settings,
                                  const needle_index_spec *given, needle_error *err)
{
    size_t count = given->include_count;
    const char **copies = needle__arena_alloc(arena, count, sizeof *copies);
    if (!copies)
        return needle__no_memory(err);
    for (size_t i = 0; i < count; i++) {
        copies[i] = given->include ? given->include[i] : NULL;
        if (!copies[i] || !copies[i][0])
            return needle__fail(err, NEEDLE_EINVAL, "the name of an included column is empty");
        NEEDLE__TRY(copy_text(arena, &copies[i], "included column", err));
        for (size_t earlier = 0; earlier < i; earlier++) {
            if (strcmp(copies[earlier], copies[i]) == 0)
                return needle__fail(err, NEEDLE_EINVAL, "the included column \"%s\" is given twice",
                                    copies[i]);
        }
    }
    settings->spec.include = copies;
    settings->spec.include_count = count;
    settings->include_ids = NULL;
    return NEEDLE_OK;
}

needle_status needle__settings_parse(needle__arena *arena, const needle_index_spec *spec,
                                     needle__settings *out, needle_error *err)
{
    if (spec->key_column_count == 0)
        return needle__fail(err, NEEDLE_EINVAL, "a new index needs a key column");
    if (spec->key_column_count > NEEDLE__MAX_KEY_PARTS || spec->dimension_count > NEEDLE__MAX_DIMENSIONS)
        return needle__fail(err, NEEDLE_ELIMIT, "an index has at most %d key columns and %d dimensions",
                            NEEDLE__MAX_KEY_PARTS, NEEDLE__MAX_DIMENSIONS);
    *out = (needle__settings){.spec = *spec, .has_leading_parts = spec->key_column_count > 1};
    NEEDLE__TRY(needle__flags_check(spec->flags, NEEDLE_BUILD_SKIP_BAD_FILES | NEEDLE_BUILD_WHOLE_KEYS, err));
    out->whole_keys = spec->flags & NEEDLE_BUILD_WHOLE_KEYS;
    NEEDLE__TRY(set_epoch_unit(out, spec->epoch_unit, err));
    NEEDLE__TRY(keep_column_types(arena, out, err));
    NEEDLE__TRY(keep_include(arena, out, spec, err));
    size_t most = spec->key_column_count + 1 + spec->dimension_count + NEEDLE__MAX_AGGREGATES;
    out->columns = needle__arena_alloc(arena, most, sizeof *out->columns);
    if (!out->columns)
        return needle__no_memory(err);

    const char *time = spec->time_column ? spec->time_column : "timestamp", *const *times = &time;
    NEEDLE__TRY(
        add_columns(arena, out, &out->spec.key_columns, spec->key_column_count, NEEDLE__ROLE_KEY, err));
    NEEDLE__TRY(add_columns(arena, out, &times, 1, NEEDLE__ROLE_TIME, err));
    out->columns[needle__settings_time(out)].implied = !spec->time_column;
    out->spec.time_column = spec->time_column ? *times : NULL;
    NEEDLE__TRY(
        add_columns(arena, out, &out->spec.dimensions, spec->dimension_count, NEEDLE__ROLE_DIMENSION, err));
    if (!spec->covering)
        return NEEDLE_OK;
    NEEDLE__TRY(copy_text(arena, &out->spec.covering, "covering list", err));
    return needle__covering_spec_parse(arena, out->spec.covering, out, err);
}

static bool find_id(const needle__field *parent, int32_t id, needle__path *path)
{
    size_t depth = path->depth;
    bool enters = parent->type == NEEDLE__STRUCT || parent->type == NEEDLE__LIST;
    for (size_t i = 0; enters && depth < NEEDLE__MAX_DEPTH && i < parent->child_count; i++) {
        const needle__field *child = &parent->children[i];
        path->field = child;
        path->steps[depth] = (uint32_t)i;
        path->depth = depth + 1;
        if ((child->has_id && child->id == id) || find_id(child, id, path))
            return true;
    }
    return false;
}

/* What the column would have to be, or NULL if `field` suits it. */
static const char *objection(const needle__indexed_column *column, const needle__field *field)
{
    bool input = column->role == NEEDLE__ROLE_INPUT;
    if (field->type == NEEDLE__NULL || column->is_operand ||
        (input && column->kind == NEEDLE__AGGREGATE_COUNT))
        return NULL;
    if (column->role == NEEDLE__ROLE_TIME)
        return needle__time_unit_ns(field) ? NULL : "a timestamp, a date or an integer";
    if (input && field->type == NEEDLE__DURATION)
        return NULL;
    if (input && column->kind == NEEDLE__AGGREGATE_SUM)
        return field->type >= NEEDLE__INT && field->type <= NEEDLE__DECIMAL && field->width <= 16
                   ? NULL
                   : "a number of at most 38 digits";
    if (input && field->type == NEEDLE__INTERVAL)
        return "of a type whose values have an order, which intervals lack";
    return needle__field_is_nested(field) ? "a scalar; name a field of a struct as \"a.b\"" : NULL;
}

needle_status needle__settings_locate(const needle__indexed_column *column, const needle__field *root,
                                      bool by_id, needle__path *out, needle_error *err)
{
    out->depth = 0;
    bool found = by_id ? !column->operands && column->has_id && find_id(root, column->id, out)
                       : needle__settings_resolve(column, root, out, NULL, NULL) == NEEDLE_OK;
    if (found && column->definition)
        needle__key_path_enter_lists(out);
    if (found && !by_id && column->exact && column->implied)
        found = strcmp(out->field->name, column->name) == 0;
    const char *wanted = found ? objection(column, out->field) : NULL;
    if (!found || (wanted && column->implied)) {
        out->field = NULL;
        return NEEDLE_OK;
    }
    if (!wanted)
        return NEEDLE_OK;
    needle__buf type = {0};
    needle__field_describe(out->field, &type);
    needle__error_set(err, NEEDLE_EINVAL, "the %s \"%s\" is %s, but must be %s",
                      needle__settings_role_name(column->role), column->name, needle__buf_string(&type),
                      wanted);
    needle__buf_release(&type);
    return NEEDLE_EINVAL;
}

needle_status needle__settings_missing(const needle__indexed_column *column, const needle__field *root,
                                       needle_error *err)
{
    needle__path path;
    if (column->has_id || needle__settings_resolve(column, root, &path, NULL, err) == NEEDLE_OK)
        return needle__fail(err, NEEDLE_EINVAL,
                            "the %s \"%s\" has been dropped from the table; build a new index without it",
                            needle__settings_role_name(column->role), column->name);
    return needle__error_prefix(err, NEEDLE_EINVAL, "%s", needle__settings_role_name(column->role));
}

needle_status needle__settings_pin(needle__settings *settings, const needle__field *table, needle_error *err)
{
    for (size_t i = 0; i < settings->column_count; i++)
        NEEDLE__TRY(needle__settings_pin_column(&settings->columns[i], table, err));
    return NEEDLE_OK;
}

bool needle__settings_same_column(const needle__indexed_column *stored, const needle__indexed_column *given,
                                  const needle__field *table)
{
    needle__path path;
    if (stored->operands || given->operands)
        return strcmp(stored->definition->text, given->definition->text) == 0;
    if (table && needle__field_resolve(table, given->name, &path, NULL) == NEEDLE_OK && !given->implied)
        return stored->has_id && path.field->has_id && path.field->id == stored->id &&
               !stored->members_offset;
    return strcmp(stored->name, given->name) == 0;
}

static bool same_keys(const needle__settings *stored, const needle__settings *given,
                      const needle__field *table)
{
    bool same = stored->spec.key_column_count == given->spec.key_column_count;
    for (size_t i = 0; same && i < given->spec.key_column_count; i++)
        same = needle__settings_same_column(&stored->columns[i], &given->columns[i], table);
    return same;
}

static bool same_covering(const needle__settings *stored, const needle__settings *given,
                          const needle__field *table)
{
    size_t found = 0;
    for (const needle__aggregate *a = stored->aggregates; a < stored->aggregates + stored->aggregate_count;
         a++) {
        for (const needle__aggregate *b = given->aggregates; b < given->aggregates + given->aggregate_count;
             b++) {
            if (a->kind == b->kind && (a->column < 0) == (b->column < 0) && strcmp(a->name, b->name) == 0)
                found += a->column < 0 || needle__settings_same_column(&stored->columns[a->column],
                                                                       &given->columns[b->column], table);
        }
    }
    return found == given->aggregate_count && stored->aggregate_count == found;
}

static void quote_list(const char *const *items, size_t count, needle__buf *out)
{
    for (size_t i = 0; i < count; i++)
        needle__buf_printf(out, "%s%s", i == 0 ? "\"" : ",", items[i]);
    needle__buf_text(out, count > 0 ? "\"" : "none");
}

static needle_status refuse(const char *setting, const char *const *stored, size_t stored_count,
                            const char *const *given, size_t given_count, needle_error *err)
{
    needle__buf text = {0};
    quote_list(stored, stored_count, &text);
    needle__buf_text(&text, ", not ");
    quote_list(given, given_count, &text);
    needle__error_set(
        err, NEEDLE_EINVAL,
        "the index was built with %s %s; leave that setting out, or build a new index elsewhere", setting,
        needle__buf_string(&text));
    needle__buf_release(&text);
    return NEEDLE_EINVAL;
}

static needle_status compare(const needle__settings *stored, const needle__settings *given, bool keys,
                             const needle__field *table, needle_error *err)
{
    const needle_index_spec *was = &stored->spec, *now = &given->spec;
    const needle__indexed_column *time = &stored->columns[needle__settings_time(stored)];
    if (keys && !same_keys(stored, given, table))
        return refuse("the key column (key-column)", was->key_columns, was->key_column_count,
                      now->key_columns, now->key_column_count, err);
    if (now->time_column &&
        !needle__settings_same_column(time, &given->columns[needle__settings_time(given)], table))
        return refuse(time->implied ? "the default time column (time-column)"
                                    : "the time column (time-column)",
                      &time->name, 1, &now->time_column, 1, err);
    if (now->epoch_unit && was->epoch_unit && given->epoch_unit != stored->epoch_unit)
        return refuse("the epoch unit (epoch-unit)", &was->epoch_unit, 1, &now->epoch_unit, 1, err);
    if (now->covering && !same_covering(stored, given, table))
        return refuse("covering", &was->covering, was->covering != NULL, &now->covering, 1, err);
    return NEEDLE_OK;
}

needle_status needle__settings_compare(const needle__settings *stored, const needle_index_spec *given,
                                       const needle__field *table, needle_error *err)
{
    needle_index_spec spec = *given;
    if (spec.key_column_count == 0) {
        spec.key_columns = stored->spec.key_columns;
        spec.key_column_count = stored->spec.key_column_count;
    }
    needle__arena arena = {0};
    needle__settings parsed;
    needle_status st = needle__settings_parse(&arena, &spec, &parsed, err);
    if (st == NEEDLE_OK)
        st = compare(stored, &parsed, given->key_column_count > 0, table, err);
    needle__arena_release(&arena);
    return st;
}

static bool is_indexed(const needle__settings *settings, const char *name)
{
    for (size_t i = 0; i < settings->column_count; i++) {
        if (needle__name_alike(settings->columns[i].name, name))
            return true;
    }
    return false;
}

static needle_status amend_column_types(needle__arena *arena, needle__settings *settings,
                                        const needle_index_spec *given, bool *changed, bool *stale,
                                        needle_error *err)
{
    needle_index_spec *spec = &settings->spec;
    needle__field added;
    NEEDLE__TRY(needle__declared_parse(arena, given, &added, err));
    const char **all = needle__arena_alloc(arena, spec->column_type_count + added.child_count, sizeof *all);
    if (!all)
        return needle__no_memory(err);
    for (size_t i = 0; i < spec->column_type_count; i++)
        all[i] = spec->column_types[i];
    for (size_t i = 0; i < added.child_count; i++) {
        ptrdiff_t old = needle__name_counterpart(&settings->declared, &added, i);
        if (old >= 0 &&
            needle__field_same(&settings->declared.children[old], &added.children[i], NEEDLE__BY_NAME))
            continue;
        all[old >= 0 ? (size_t)old : spec->column_type_count++] = given->column_types[i];
        *changed = true;
        *stale |= is_indexed(settings, added.children[i].name);
    }
    spec->column_types = all;
    return keep_column_types(arena, settings, err);
}

static void set_exact(needle__settings *settings, bool exact)
{
    settings->exact = exact;
    for (size_t i = 0; i < settings->column_count; i++)
        settings->columns[i].exact = exact;
}

needle_status needle__settings_amend(needle__arena *arena, needle__settings *settings,
                                     const needle_index_spec *given, bool *changed, bool *stale,
                                     needle_error *err)
{
    bool first_unit = given->epoch_unit && !settings->spec.epoch_unit;
    bool first_whole = given->flags & NEEDLE_BUILD_WHOLE_KEYS && !settings->whole_keys;
    *changed = *stale = settings->exact || first_unit || first_whole;
    settings->whole_keys |= first_whole;
    settings->spec.flags = given->flags;
    /* The columns belong to the snapshot that the settings were taken from. */
    settings->columns =
        needle__arena_copy(arena, settings->columns, settings->column_count * sizeof *settings->columns);
    if (!settings->columns)
        return needle__no_memory(err);
    set_exact(settings, false);
    if (first_unit)
        NEEDLE__TRY(set_epoch_unit(settings, given->epoch_unit, err));
    if (given->include || given->include_count > 0)
        NEEDLE__TRY(keep_include(arena, settings, given, err));
    return amend_column_types(arena, settings, given, changed, stale, err);
}

static void write_list(needle__buf *out, const char *name, const char *const *items, size_t count)
{
    needle__json_open(out, name, '[');
    for (size_t i = 0; i < count; i++)
        needle__json_text(out, NULL, items[i]);
    needle__json_close(out, ']');
}

static void write_include(const needle__settings *settings, needle__buf *out)
{
    write_list(out, "include", settings->spec.include, settings->spec.include_count);
    needle__json_open(out, "include_ids", '[');
    for (size_t i = 0; settings->include_ids && i < settings->spec.include_count; i++)
        needle__json_int(out, NULL, settings->include_ids[i]);
    needle__json_close(out, ']');
}

void needle__settings_write(const needle__settings *settings, needle__buf *out)
{
    needle__json_open(out, "settings", '{');
    write_list(out, "key_columns", settings->spec.key_columns, settings->spec.key_column_count);
    needle__json_text(out, "time_column", settings->spec.time_column);
    needle__json_text(out, "covering", settings->spec.covering);
    write_list(out, "dimensions", settings->spec.dimensions, settings->spec.dimension_count);
    needle__json_text(out, "epoch_unit", settings->spec.epoch_unit);
    write_list(out, "column_types", settings->spec.column_types, settings->spec.column_type_count);
    if (settings->spec.include_count > 0)
        write_include(settings, out);
    if (settings->whole_keys)
        needle__json_bool(out, "whole_keys", true);
    if (!settings->exact)
        needle__json_uint(out, "binding", BINDING_VERSION);
    needle__json_open(out, "field_ids", '[');
    for (size_t i = 0; i < settings->column_count; i++) {
        if (settings->columns[i].has_id)
            needle__json_int(out, NULL, settings->columns[i].id);
        else
            needle__json_text(out, NULL, NULL);
    }
    needle__json_close(out, ']');
    needle__settings_write_operands(settings, out);
    needle__json_close(out, '}');
}

/* A list that is too long keeps its count, for needle__settings_parse() to refuse. */
static size_t read_list(const cJSON *json, const char *name, const char **items, size_t most)
{
    size_t count = 0;
    const cJSON *list = cJSON_GetObjectItemCaseSensitive(json, name);
    for (const cJSON *item = list ? list->child : NULL; item; item = item->next, count++) {
        if (count < most)
            items[count] = cJSON_GetStringValue(item);
    }
    return count;
}

static needle_status read_include(needle__arena *arena, const cJSON *json, needle__settings *out,
                                  needle_error *err)
{
    size_t count = read_list(json, "include", NULL, 0);
    const char **names = needle__arena_alloc(arena, count, sizeof *names);
    int32_t *ids = needle__arena_alloc(arena, count, sizeof *ids);
    if (!names || !ids)
        return needle__no_memory(err);
    read_list(json, "include", names, count);
    NEEDLE__TRY(
        keep_include(arena, out, &(needle_index_spec){.include = names, .include_count = count}, err));
    const cJSON *list = cJSON_GetObjectItemCaseSensitive(json, "include_ids"),
                *id = list ? list->child : NULL;
    out->include_ids = id ? ids : NULL;
    for (size_t i = 0; id && i < count; i++, id = id->next)
        ids[i] = id->valueint;
    return NEEDLE_OK;
}

needle_status needle__settings_read(needle__arena *arena, const cJSON *json, needle__settings *out,
                                    needle_error *err)
{
    const char *keys[NEEDLE__MAX_KEY_PARTS], *dimensions[NEEDLE__MAX_DIMENSIONS],
        *types[NEEDLE__MAX_DECLARED];
    needle_index_spec spec = {
        .struct_size = sizeof spec,
        .key_columns = keys,
        .key_column_count = read_list(json, "key_columns", keys, NEEDLE__COUNT(keys)),
        .time_column = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(json, "time_column")),
        .covering = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(json, "covering")),
        .dimensions = dimensions,
        .dimension_count = read_list(json, "dimensions", dimensions, NEEDLE__COUNT(dimensions)),
        .epoch_unit = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(json, "epoch_unit")),
        .column_types = types,
        .column_type_count = read_list(json, "column_types", types, NEEDLE__COUNT(types))};
    NEEDLE__TRY(needle__settings_parse(arena, &spec, out, err));
    out->whole_keys = cJSON_IsTrue(cJSON_GetObjectItemCaseSensitive(json, "whole_keys"));
    set_exact(out, !cJSON_GetObjectItemCaseSensitive(json, "binding"));
    const cJSON *ids = cJSON_GetObjectItemCaseSensitive(json, "field_ids"), *id = ids ? ids->child : NULL;
    for (size_t i = 0; id && i < out->column_count; i++, id = id->next) {
        out->columns[i].has_id = cJSON_IsNumber(id);
        out->columns[i].id = id->valueint;
    }
    needle__settings_read_operands(json, out);
    return read_include(arena, json, out, err);
}
