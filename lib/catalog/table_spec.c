#include "catalog/table_spec.h"

#include "catalog/spec.h"

#include "base/memory.h"
#include "catalog/computed.h"
#include "catalog/dimensions.h"
#include "catalog/period.h"
#include "catalog/table_load.h"
#include "catalog/type_name.h"

#define SETTINGS NEEDLE__LAYOUT_SETTINGS, "max_event_age", "max_event_ahead", "retention"

static const char defaults[] =
    "{\"tenant_scoped\":false,\"max_event_age\":null,\"max_event_ahead\":null,\"retention\":null,"
    "\"placement\":\"by_size\",\"target_file_mb\":128,\"l0_fanout\":4,\"fanout\":8,\"cold_after\":\"1d\"}";

static needle_status done(bool succeeded, needle_error *err)
{
    return succeeded ? NEEDLE_OK : needle__no_memory(err);
}

static const char *text_of(const json_t *object, const char *member)
{
    return json_string_value(json_object_get(object, member));
}

static json_t *find_column(const json_t *spec, const char *name, size_t *position)
{
    json_t *columns = json_object_get(spec, "columns");
    for (*position = 0; name && *position < json_array_size(columns); ++*position) {
        const char *own = text_of(json_array_get(columns, *position), "name");
        if (own && strcmp(own, name) == 0)
            return json_array_get(columns, *position);
    }
    return NULL;
}

/* Takes `column` over, and gives it ids that the table has never used. */
static needle_status add_column(json_t *spec, json_t *column, needle_error *err)
{
    if (json_array_append_new(json_object_get(spec, "columns"), column) != 0)
        return needle__no_memory(err);
    NEEDLE__TRY(needle__computed_normalize(column, err));
    const char *type = text_of(column, "type");
    int32_t next = (int32_t)json_integer_value(json_object_get(spec, "next_id")), id = next;
    needle__arena arena = {0};
    needle__field field = {0};
    needle_status st = type ? needle__type_parse(&arena, &type, &field, NULL) : NEEDLE_EINVAL;
    if (st == NEEDLE_OK)
        needle__type_number(&field, &next);
    needle__arena_release(&arena);
    if (st != NEEDLE_OK && st != NEEDLE_ENOMEM)
        return NEEDLE_OK; /* to be reported, with the column's name, when the spec is checked */
    return done(st == NEEDLE_OK && json_object_set_new(column, "id", json_integer(id)) == 0 &&
                    json_object_set_new(spec, "next_id", json_integer(next)) == 0,
                err);
}

/* The length of the text up to a comma that no brackets enclose. */
static size_t item_length(const char *text)
{
    size_t size = 0;
    for (ptrdiff_t depth = 0; text[size] && (text[size] != ',' || depth > 0); size++)
        depth += (text[size] == '<' || text[size] == '(') - (text[size] == '>' || text[size] == ')');
    return size;
}

/* Columns are a list of objects, or text such as "id:int64,tags:list<utf8>". */
static needle_status add_columns(json_t *spec, const json_t *columns, needle_error *err)
{
    if (columns && !json_is_array(columns) && !json_is_string(columns))
        return needle__fail(err, NEEDLE_EINVAL,
                            "columns must be a list, or text such as \"id:int64,name:utf8\"");
    for (size_t i = 0; i < json_array_size(columns); i++)
        NEEDLE__TRY(add_column(spec, json_deep_copy(json_array_get(columns, i)), err));
    for (const char *text = json_string_value(columns); text && *(text += strspn(text, " \t\r\n"));) {
        size_t size = item_length(text), colon = strcspn(text, ":"), name = colon;
        if (colon >= size)
            return needle__fail(err, NEEDLE_EINVAL, "column \"%.*s\" has no type; write name:type", (int)size,
                                text);
        size_t computed = needle__computed_length(text + colon + 1);
        size = computed ? colon + 1 + computed : size;
        while (name > 0 && text[name - 1] == ' ')
            name--;
        NEEDLE__TRY(add_column(
            spec, json_pack("{s:s%,s:s%}", "name", text, name, "type", text + colon + 1, size - colon - 1),
            err));
        text += size + (text[size] == ',');
    }
    return NEEDLE_OK;
}

static bool set_default(json_t *spec, const char *member, json_t *value)
{
    if (!json_object_get(spec, member))
        return json_object_set_new(spec, member, value) == 0;
    json_decref(value);
    return true;
}

/* json_object_update_missing() would hide a failed allocation. */
static bool set_defaults(json_t *spec, json_t *values)
{
    for (void *at = json_object_iter(values); at; at = json_object_iter_next(values, at)) {
        if (!set_default(spec, json_object_iter_key(at), json_incref(json_object_iter_value(at))))
            return false;
    }
    return true;
}

needle_status needle__table_spec_complete(json_t *spec, needle_error *err)
{
    static const char *const known[] = {"name",           "columns",  "packing_key", "lookup_key",
                                        "time_column",    "sort_key", "partition",   SETTINGS,
                                        "format_version", "next_id",  "dimensions",  NULL};
    /* So that one table's description can be the spec of another. */
    json_object_del(spec, "num_parts");
    json_object_del(spec, "num_rows");
    json_object_del(spec, "bytes");
    json_object_del(spec, "lenient_below_id");
    if (json_integer_value(json_object_get(spec, "format_version")) < NEEDLE__SPEC_VERSION)
        json_object_del(spec, "format_version");
    NEEDLE__TRY(needle__spec_check_members(spec, known, "a table's spec", err));
    NEEDLE__TRY(needle__period_check(json_object_get(spec, "retention"), err));
    json_t *given = json_incref(json_object_get(spec, "columns")), *usual = json_loads(defaults, 0, NULL);
    needle_status st =
        done(usual && set_defaults(spec, usual) && json_object_set_new(spec, "columns", json_array()) == 0 &&
                 json_object_set_new(spec, "next_id", json_integer(1)) == 0 &&
                 set_default(spec, "format_version", json_integer(NEEDLE__SPEC_VERSION)),
             err);
    if (st == NEEDLE_OK)
        st = add_columns(spec, given, err);
    json_decref(given);
    given = json_incref(json_object_get(spec, "dimensions"));
    json_object_del(spec, "dimensions");
    if (st == NEEDLE_OK)
        st = needle__dimensions_add(spec, given, err);
    json_decref(given);
    json_decref(usual);
    NEEDLE__TRY(st);

    size_t position;
    const char *type = text_of(find_column(spec, "timestamp", &position), "type");
    bool timed = type && (strstr(type, "timestamp_") == type + strspn(type, " ") ||
                          strcmp(type, "date") == 0 || strcmp(type, "int64") == 0);
    json_t *packing = json_object_get(spec, "packing_key"), *sort = json_object_get(spec, "sort_key");
    if (!packing)
        return needle__fail(err, NEEDLE_EINVAL, "a table needs a packing_key");
    if (!set_default(spec, "time_column", timed ? json_string("timestamp") : json_null()) ||
        (json_is_string(sort) && json_object_set_new(spec, "sort_key", json_pack("[O]", sort)) != 0))
        return needle__no_memory(err);
    json_t *time = json_object_get(spec, "time_column");
    return done(
        set_default(spec, "lookup_key", json_incref(packing)) &&
            set_default(spec, "sort_key", json_is_null(time) ? json_array() : json_pack("[O]", time)) &&
            set_default(spec, "partition", json_string(json_is_null(time) ? "none" : "day")),
        err);
}

needle_status needle__table_spec_define(const char *text, needle__table_def **out, needle_error *err)
{
    json_t *spec;
    *out = NULL;
    needle_status st = needle__spec_parse(text, "the table's spec", &spec, err);
    if (st == NEEDLE_OK)
        st = needle__table_spec_complete(spec, err);
    if (st == NEEDLE_OK)
        st = needle__table_load_parsed(0, spec, out, err);
    json_decref(spec);
    return st;
}

static needle_status require_column(const json_t *spec, const char *name, json_t **column, size_t *position,
                                    needle_error *err)
{
    *column = find_column(spec, name, position);
    if (*column)
        return NEEDLE_OK;
    return needle__fail(err, NEEDLE_EINVAL, "table \"%s\" has no column \"%s\"", text_of(spec, "name"),
                        name ? name : "");
}

/* Counts the keys that name a column, and if `replacement` is given, makes them name that. */
static size_t visit_keys(json_t *spec, const char *name, json_t *replacement)
{
    static const char *const roles[] = {"packing_key", "lookup_key", "time_column"};
    json_t *sort = json_object_get(spec, "sort_key");
    size_t found = 0;
    for (size_t i = 0; i < NEEDLE__COUNT(roles) + json_array_size(sort); i++) {
        bool role = i < NEEDLE__COUNT(roles);
        const char *named = role ? text_of(spec, roles[i])
                                 : json_string_value(json_array_get(sort, i - NEEDLE__COUNT(roles)));
        if (!named || strcmp(named, name) != 0)
            continue;
        found++;
        if (replacement && role)
            json_object_set(spec, roles[i], replacement);
        else if (replacement)
            json_array_set(sort, i - NEEDLE__COUNT(roles), replacement);
    }
    return found;
}

static needle_status drop_column(json_t *spec, const char *name, needle_error *err)
{
    json_t *column;
    size_t position;
    NEEDLE__TRY(require_column(spec, name, &column, &position, err));
    if (visit_keys(spec, name, NULL) > 0)
        return needle__fail(err, NEEDLE_EINVAL,
                            "column \"%s\" orders the table's parts, so it cannot be dropped", name);
    json_array_remove(json_object_get(spec, "columns"), position);
    return NEEDLE_OK;
}

static needle_status rename_column(json_t *spec, const char *name, json_t *value, needle_error *err)
{
    json_t *column;
    size_t position;
    NEEDLE__TRY(require_column(spec, name, &column, &position, err));
    if (find_column(spec, json_string_value(value), &position))
        return needle__fail(err, NEEDLE_EINVAL, "the table has a column \"%s\" already",
                            json_string_value(value));
    visit_keys(spec, name, value);
    return done(json_object_set(column, "name", value) == 0, err);
}

static bool is_key(const json_t *spec, const char *name)
{
    const char *packing = text_of(spec, "packing_key"), *lookup = text_of(spec, "lookup_key");
    return (packing && strcmp(packing, name) == 0) || (lookup && strcmp(lookup, name) == 0);
}

static needle_status widen_column(json_t *spec, const char *name, json_t *value, needle_error *err)
{
    json_t *column;
    size_t position;
    NEEDLE__TRY(require_column(spec, name, &column, &position, err));
    const char *from = text_of(column, "type"), *to = json_string_value(value);
    needle__field old_type = {0}, new_type = {0};
    needle__arena arena = {0};
    needle_status st = needle__type_parse(&arena, &from, &old_type, err);
    if (st == NEEDLE_OK)
        st = needle__type_parse(&arena, &to, &new_type, err);
    if (st == NEEDLE_OK && !needle__type_widens(&old_type, &new_type))
        st = needle__fail(
            err, NEEDLE_EINVAL,
            "column \"%s\" cannot change from %s to %s: only int32 widens to int64, float32 to float64, "
            "and a decimal to more digits",
            name, text_of(column, "type"), json_string_value(value));
    if (st == NEEDLE_OK && old_type.type == NEEDLE__FLOAT && old_type.width < new_type.width &&
        is_key(spec, text_of(column, "name")))
        st = needle__fail(err, NEEDLE_EINVAL,
                          "the key \"%s\" cannot widen to float64, in which a key such as 0.1 would not find "
                          "its rows; copy the rows to a new table",
                          name);
    needle__arena_release(&arena);
    return st == NEEDLE_OK ? done(json_object_set(column, "type", value) == 0, err) : st;
}

static needle_status change_each(json_t *spec, json_t *changes, const char *member,
                                 needle_status (*change)(json_t *, const char *, json_t *, needle_error *),
                                 needle_error *err)
{
    json_t *pairs = json_object_get(changes, member);
    bool valid = !pairs || json_is_object(pairs);
    for (void *at = json_object_iter(pairs); valid && at; at = json_object_iter_next(pairs, at)) {
        valid = json_is_string(json_object_iter_value(at));
        if (valid)
            NEEDLE__TRY(change(spec, json_object_iter_key(at), json_object_iter_value(at), err));
    }
    return valid ? NEEDLE_OK
                 : needle__fail(err, NEEDLE_EINVAL, "%s must be an object from column names to text", member);
}

/* Adds columns and dimensions to a stored spec, which stays at version 1 if it gains only plain columns. */
static needle_status extend(json_t *spec, const json_t *changes, needle_error *err)
{
    const json_t *columns = json_object_get(spec, "columns");
    json_int_t first_id = json_integer_value(json_object_get(spec, "next_id"));
    size_t before = json_array_size(columns);
    NEEDLE__TRY(add_columns(spec, json_object_get(changes, "add_columns"), err));
    NEEDLE__TRY(needle__dimensions_add(spec, json_object_get(changes, "add_dimensions"), err));
    if (json_integer_value(json_object_get(spec, "format_version")) >= NEEDLE__SPEC_VERSION)
        return NEEDLE_OK;
    bool plain = !json_object_get(spec, "dimensions");
    for (size_t i = before; plain && i < json_array_size(columns); i++) {
        needle__column_kind kind;
        plain = needle__computed_kind(json_array_get(columns, i), &kind, NULL) != NEEDLE_OK ||
                kind == NEEDLE__COLUMN_PLAIN;
    }
    return done(plain ||
                    (json_object_set_new(spec, "format_version", json_integer(NEEDLE__SPEC_VERSION)) == 0 &&
                     json_object_set_new(spec, "lenient_below_id", json_integer(first_id)) == 0),
                err);
}

/* Columns are dropped, renamed, widened and then added. */
static needle_status alter(const needle__table_def *table, json_t *spec, json_t *changes, needle_error *err)
{
    static const char *const known[] = {
        "add_columns",    "drop_columns",    "rename_columns", "widen_columns",
        "add_dimensions", "drop_dimensions", SETTINGS,         NULL};
    static const char *const of_view[] = {NEEDLE__LAYOUT_SETTINGS, NULL};
    if (json_object_get(spec, "source"))
        NEEDLE__TRY(needle__spec_check_members(changes, of_view, "a change to a view", err));
    NEEDLE__TRY(needle__spec_check_members(changes, known, "a change to a table", err));
    NEEDLE__TRY(needle__period_check(json_object_get(changes, "retention"), err));
    json_t *dropped = json_object_get(changes, "drop_columns");
    if (dropped && !json_is_array(dropped))
        return needle__fail(err, NEEDLE_EINVAL, "drop_columns must be a list of names");
    for (size_t i = 0; i < json_array_size(dropped); i++)
        NEEDLE__TRY(drop_column(spec, json_string_value(json_array_get(dropped, i)), err));
    NEEDLE__TRY(change_each(spec, changes, "rename_columns", rename_column, err));
    NEEDLE__TRY(change_each(spec, changes, "widen_columns", widen_column, err));
    NEEDLE__TRY(needle__computed_follow(table, json_object_get(spec, "columns"), err));
    NEEDLE__TRY(needle__dimensions_alter(table, spec, json_object_get(changes, "drop_dimensions"),
                                         json_object_get(changes, "widen_columns"), err));
    NEEDLE__TRY(extend(spec, changes, err));
    return done(json_object_update_existing(spec, changes) == 0, err);
}

needle_status needle__table_spec_alter(const needle__table_def *table, const char *text,
                                       needle__table_def **out, needle_error *err)
{
    json_t *spec = NULL, *changes;
    *out = NULL;
    needle_status st = needle__spec_parse(text, "the change", &changes, err);
    if (st == NEEDLE_OK)
        st = needle__spec_parse(table->json, "the table's spec", &spec, err);
    if (st == NEEDLE_OK)
        st = alter(table, spec, changes, err);
    if (st == NEEDLE_OK)
        st = needle__table_load_parsed(table->id, spec, out, err);
    if (st == NEEDLE_OK && (st = needle__computed_check_widening(table, *out, err)) != NEEDLE_OK) {
        needle__table_release(*out);
        *out = NULL;
    }
    json_decref(spec);
    json_decref(changes);
    return st;
}
