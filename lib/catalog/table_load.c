#include "catalog/table_load.h"

#include <strings.h>

#include "base/json_load.h"
#include "base/memory.h"
#include "catalog/computed.h"
#include "catalog/dimensions.h"
#include "catalog/period.h"
#include "catalog/spec.h"
#include "catalog/type_name.h"
#include "catalog/view.h"
#include "column/text.h"

enum { MOST_COLUMNS = 10000, MOST_SORT_COLUMNS = 16 };

static needle_status read_column(needle__table_def *t, json_t *column, needle__field *field,
                                 needle_error *err)
{
    static const char *const known[] = {"name", "type", "default", "materialized", "alias", "id", NULL};
    const char *name = json_string_value(json_object_get(column, "name")),
               *type = json_string_value(json_object_get(column, "type"));
    if (!name || !*name || !type)
        return needle__fail(err, NEEDLE_EINVAL, "each column needs a \"name\" and a \"type\"");
    NEEDLE__TRY(needle__spec_check_members(column, known, "a column", err));
    /* SQL engines would take such names for one. */
    for (size_t i = 0; i < t->schema.child_count; i++) {
        if (strcasecmp(t->schema.children[i].name, name) == 0)
            return needle__fail(err, NEEDLE_EINVAL, "two columns are named \"%s\", or differ only in case",
                                name);
    }
    *field = (needle__field){.name = needle__arena_text(&t->arena, name), .nullable = true};
    needle_status st =
        field->name ? needle__type_parse(&t->arena, &type, field, err) : needle__no_memory(err);
    if (st == NEEDLE_OK && *type)
        st = needle__fail(err, NEEDLE_EINVAL,
                          "\"%s\" follows its type, where only default, materialized or alias may", type);
    if (st == NEEDLE_OK)
        st = needle__computed_kind(column, &t->columns[t->schema.child_count].kind, err);
    if (st != NEEDLE_OK)
        return needle__error_prefix(err, st, "column \"%s\"", name);
    int32_t id = (int32_t)(json_integer_value(json_object_get(column, "id")) & INT32_MAX / 2);
    needle__type_number(field, &id);
    return NEEDLE_OK;
}

static needle_status read_columns(needle__table_def *t, json_t *columns, needle_error *err)
{
    size_t count = json_array_size(columns);
    if (count == 0 || count > MOST_COLUMNS)
        return needle__fail(err, NEEDLE_EINVAL, "a table needs 1 to %d columns", MOST_COLUMNS);
    t->schema = (needle__field){.name = "",
                                .type = NEEDLE__STRUCT,
                                .children = needle__arena_alloc(&t->arena, count, sizeof(needle__field))};
    t->columns = needle__arena_alloc(&t->arena, count, sizeof *t->columns);
    if (!t->schema.children || !t->columns)
        return needle__no_memory(err);
    for (; t->schema.child_count < count; t->schema.child_count++)
        NEEDLE__TRY(read_column(t, json_array_get(columns, t->schema.child_count),
                                &t->schema.children[t->schema.child_count], err));
    return NEEDLE_OK;
}

static needle_status find_column(const needle__table_def *t, const json_t *name, const char *role,
                                 size_t *out, needle_error *err)
{
    if (!json_is_string(name))
        return needle__fail(err, NEEDLE_EINVAL, "%s must name a column", role);
    ptrdiff_t found = needle__field_find(&t->schema, json_string_value(name));
    if (found < 0) {
        needle_status st = needle__field_missing(&t->schema, json_string_value(name), err);
        return needle__error_prefix(err, st, "%s", role);
    }
    if (needle__field_is_nested(&t->schema.children[found]) || t->columns[found].kind == NEEDLE__COLUMN_ALIAS)
        return needle__fail(err, NEEDLE_EINVAL, "%s must be a stored scalar, and \"%s\" is not", role,
                            json_string_value(name));
    *out = (size_t)found;
    return NEEDLE_OK;
}

static needle_status read_keys(needle__table_def *t, json_t *spec, needle_error *err)
{
    NEEDLE__TRY(find_column(t, json_object_get(spec, "packing_key"), "packing_key", &t->packing_key, err));
    NEEDLE__TRY(find_column(t, json_object_get(spec, "lookup_key"), "lookup_key", &t->lookup_key, err));
    t->schema.children[t->packing_key].nullable = t->schema.children[t->lookup_key].nullable = false;

    json_t *time = json_object_get(spec, "time_column"), *sort = json_object_get(spec, "sort_key");
    size_t column = SIZE_MAX;
    if (!json_is_null(time))
        NEEDLE__TRY(find_column(t, time, "time_column", &column, err));
    t->time = (ptrdiff_t)column;
    if (t->time >= 0 && needle__time_unit_ns(&t->schema.children[column]) == 0)
        return needle__fail(err, NEEDLE_EINVAL,
                            "time_column \"%s\" must be a timestamp, a date or an integer of milliseconds",
                            json_string_value(time));

    t->sort_key_count = json_array_size(sort);
    if (!json_is_array(sort) || t->sort_key_count > MOST_SORT_COLUMNS)
        return needle__fail(err, NEEDLE_EINVAL, "sort_key must be a list of up to %d columns",
                            MOST_SORT_COLUMNS);
    size_t *columns = needle__arena_alloc(&t->arena, t->sort_key_count, sizeof *columns);
    t->sort_key = columns;
    for (size_t i = 0; columns && i < t->sort_key_count; i++)
        NEEDLE__TRY(find_column(t, json_array_get(sort, i), "sort_key", &columns[i], err));
    return columns ? NEEDLE_OK : needle__no_memory(err);
}

static needle_status read_times(needle__table_def *t, json_t *spec, needle_error *err)
{
    const struct {
        const char *name;
        int64_t *ms;
    } spans[] = {{"partition", &t->partition_ms},
                 {"max_event_age", &t->past_window_ms},
                 {"max_event_ahead", &t->future_window_ms},
                 {"retention", &t->retention_ms}};
    for (size_t i = 0; i < NEEDLE__COUNT(spans); i++) {
        NEEDLE__TRY(
            needle__spec_duration(json_object_get(spec, spans[i].name), spans[i].name, spans[i].ms, err));
        if (*spans[i].ms != 0 && t->time < 0)
            return needle__fail(err, NEEDLE_EINVAL, "%s needs a time_column", spans[i].name);
    }
    if (t->retention_ms != 0 && t->partition_ms == 0)
        return needle__fail(err, NEEDLE_EINVAL, "retention needs a time partition, since whole parts expire");
    return needle__spec_duration(json_object_get(spec, "cold_after"), "cold_after", &t->cold_after_ms, err);
}

static needle_status read_count(json_t *spec, const char *name, uint32_t least, uint32_t *out,
                                needle_error *err)
{
    enum { MOST = 1 << 20 };
    json_int_t number = json_integer_value(json_object_get(spec, name));
    *out = (uint32_t)number;
    return number >= least && number <= MOST
               ? NEEDLE_OK
               : needle__fail(err, NEEDLE_EINVAL, "%s must be a whole number from %u to %d", name, least,
                              MOST);
}

static needle_status read_upkeep(needle__table_def *t, json_t *spec, needle_error *err)
{
    static const char *const placements[] = {[NEEDLE__PLACE_BY_SIZE] = "by_size",
                                             [NEEDLE__PLACE_PACKED] = "packed",
                                             [NEEDLE__PLACE_SEPARATED] = "separated"};
    const char *placement = json_string_value(json_object_get(spec, "placement"));
    size_t found = 0;
    while (found < NEEDLE__COUNT(placements) && (!placement || strcmp(placement, placements[found]) != 0))
        found++;
    if (found == NEEDLE__COUNT(placements))
        return needle__fail(err, NEEDLE_EINVAL, "placement must be \"by_size\", \"packed\" or \"separated\"");
    t->placement = (needle__placement)found;

    uint32_t megabytes;
    NEEDLE__TRY(read_count(spec, "target_file_mb", 1, &megabytes, err));
    t->target_file_bytes = (uint64_t)megabytes << 20;
    NEEDLE__TRY(read_count(spec, "l0_fanout", 2, &t->l0_fanout, err));
    return read_count(spec, "fanout", 2, &t->fanout, err);
}

static needle_status read_spec(needle__table_def *t, json_t *spec, needle_error *err)
{
    json_int_t version = json_integer_value(json_object_get(spec, "format_version"));
    const char *name = json_string_value(json_object_get(spec, "name"));
    if (version > NEEDLE__SPEC_VERSION)
        return needle__fail(err, NEEDLE_EVERSION,
                            "table \"%s\" has format_version %lld, and this release reads up to %d",
                            name ? name : "", version, NEEDLE__SPEC_VERSION);
    NEEDLE__TRY(needle__spec_check_name(name, err));
    json_t *columns = json_object_get(spec, "columns");
    bool is_view = json_object_get(spec, "source") != NULL;
    json_t *typed = is_view ? needle__view_typed_columns(columns) : json_incref(columns);
    needle_status st = typed || !columns ? read_columns(t, typed, err) : needle__no_memory(err);
    json_decref(typed);
    NEEDLE__TRY(st);
    NEEDLE__TRY(read_keys(t, spec, err));
    NEEDLE__TRY(read_times(t, spec, err));
    NEEDLE__TRY(read_upkeep(t, spec, err));
    if (!json_is_boolean(json_object_get(spec, "tenant_scoped")))
        return needle__fail(err, NEEDLE_EINVAL, "tenant_scoped must be true or false");
    t->tenant_scoped = json_is_true(json_object_get(spec, "tenant_scoped"));
    json_int_t lenient =
        version < 2 ? INT32_MAX : json_integer_value(json_object_get(spec, "lenient_below_id"));
    t->lenient_below_id = (int32_t)(lenient & INT32_MAX);
    NEEDLE__TRY(needle__computed_compile(t, json_object_get(spec, "columns"), err));
    NEEDLE__TRY(needle__dimensions_compile(t, spec, err));
    if (is_view)
        NEEDLE__TRY(needle__view_load(t, spec, err));

    char *json = json_dumps(spec, JSON_COMPACT);
    t->json = json ? needle__arena_text(&t->arena, json) : NULL;
    t->name = needle__arena_text(&t->arena, name);
    free(json);
    return t->json && t->name ? NEEDLE_OK : needle__no_memory(err);
}

needle_status needle__table_load_parsed(int64_t id, json_t *spec, needle__table_def **out, needle_error *err)
{
    needle__table_def *table = needle__calloc(1, sizeof *table);
    *out = NULL;
    if (!table)
        return needle__no_memory(err);
    atomic_init(&table->references, 1);
    table->id = id;
    needle_status st = read_spec(table, spec, err);
    if (st == NEEDLE_OK)
        *out = table;
    else
        needle__table_release(table);
    return st;
}

needle_status needle__table_load(int64_t id, const char *json, needle__table_def **out, needle_error *err)
{
    json_t *spec;
    *out = NULL;
    needle_status st = needle__spec_parse(json, "its spec", &spec, err);
    if (st == NEEDLE_OK)
        st = needle__period_respell(spec, err);
    if (st == NEEDLE_OK)
        st = needle__table_load_parsed(id, spec, out, err);
    json_decref(spec);
    if (st == NEEDLE_EINVAL)
        return needle__error_prefix(err, NEEDLE_ECORRUPT, "the catalog's table number %lld is damaged",
                                    (long long)id);
    if (*out && !((*out)->catalog_json = needle__arena_text(&(*out)->arena, json))) {
        needle__table_release(*out);
        *out = NULL;
        return needle__no_memory(err);
    }
    return st;
}
