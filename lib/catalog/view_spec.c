#include "catalog/view_spec.h"

#include "base/memory.h"
#include "catalog/table_load.h"
#include "catalog/table_spec.h"
#include "catalog/view.h"

enum { MOST_KEYS = 16 };

#define DEFINITION "source", "filter", "group_by", "aggregates"

typedef struct {
    const needle__table_def *source;
    json_t *spec;
    needle__arena arena;
    bool grouped;
    bool *used;            /* for each column of the source */
    json_t *values;        /* the list of `group_by`, or else of `columns` */
    json_t *items;         /* those and the aggregates */
    json_t *plain;         /* the spec of a table with the view's columns */
    const char *copies[3]; /* the view's names for the source's packing key, lookup key and time column */
} draft;

enum { PACKING, LOOKUP, TIME };

static needle_status done(bool succeeded, needle_error *err)
{
    return succeeded ? NEEDLE_OK : needle__no_memory(err);
}

/* An item that copies a column of the source. */
static json_t *copy_of(const char *name)
{
    needle__buf quoted = {0};
    needle__buf_byte(&quoted, '"');
    for (const char *c = name; *c; c++)
        needle__buf_append(&quoted, *c == '"' ? "\"\"" : c, *c == '"' ? 2 : 1);
    needle__buf_byte(&quoted, '"');
    const char *text = needle__buf_string(&quoted);
    json_t *item = quoted.failed ? NULL : json_pack("{s:s,s:s}", "name", name, "expression", text);
    needle__buf_release(&quoted);
    return item;
}

/* Leaves each of a list as an object with a name. */
static needle_status spell_out(json_t *spec, const char *member, needle_error *err)
{
    static const char *const of_value[] = {"name", "expression", NULL};
    static const char *const of_aggregate[] = {"name", "function", "expression", NULL};
    json_t *list = json_object_get(spec, member);
    bool aggregates = strcmp(member, "aggregates") == 0;
    if (list && !json_is_array(list))
        return needle__fail(err, NEEDLE_EINVAL, "a view's %s must be a list", member);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *column = json_string_value(json_array_get(list, i));
        if (column && !aggregates)
            NEEDLE__TRY(done(json_array_set_new(list, i, copy_of(column)) == 0, err));
        json_t *item = json_array_get(list, i);
        if (!json_is_string(json_object_get(item, "name")) ||
            (aggregates && !json_object_get(item, "function")))
            return needle__fail(err, NEEDLE_EINVAL, "each of a view's %s %s", member,
                                aggregates ? "needs a \"name\" and a \"function\""
                                           : "is a column's name, or has a \"name\" and an \"expression\"");
        NEEDLE__TRY(needle__spec_check_members(item, aggregates ? of_aggregate : of_value,
                                               aggregates ? "an aggregate" : "a view's column", err));
    }
    return NEEDLE_OK;
}

/* So that one view's description can be the spec of another. */
static void forget_inferred(json_t *spec)
{
    static const char *const added[] = {
        "format_version", "next_id",    "source_id", "inputs",   "packing_key", "keeps_lookup_key",
        "sort_key",       "lookup_key", "num_parts", "num_rows", "bytes",       "partitions_behind"};
    json_t *columns = json_object_get(spec, "columns");
    for (size_t i = 0; i < json_array_size(columns); i++) {
        json_object_del(json_array_get(columns, i), "type");
        json_object_del(json_array_get(columns, i), "id");
    }
    if (json_object_get(spec, "group_by"))
        json_object_del(spec, "columns");
    for (size_t i = 0; i < NEEDLE__COUNT(added); i++)
        json_object_del(spec, added[i]);
    json_object_del(spec, NEEDLE__VIEW_SCOPED_ALONE);
}

static needle_status read_lists(draft *d, needle_error *err)
{
    static const char *const known[] = {"name", DEFINITION, "columns", "time_column", NEEDLE__LAYOUT_SETTINGS,
                                        NULL};
    json_int_t version = json_integer_value(json_object_get(d->spec, "format_version"));
    if (version >= 1 && version <= NEEDLE__SPEC_VERSION)
        forget_inferred(d->spec);
    NEEDLE__TRY(needle__spec_check_members(d->spec, known, "a view's spec", err));
    d->grouped = json_object_get(d->spec, "group_by") || json_object_get(d->spec, "aggregates");
    if (d->grouped == (json_object_get(d->spec, "columns") != NULL))
        return needle__fail(err, NEEDLE_EINVAL,
                            "a view has either \"columns\", or \"group_by\" with \"aggregates\"");
    if (d->grouped && !json_object_get(d->spec, "group_by"))
        NEEDLE__TRY(done(json_object_set_new(d->spec, "group_by", json_array()) == 0, err));
    d->values = json_object_get(d->spec, d->grouped ? "group_by" : "columns");
    NEEDLE__TRY(spell_out(d->spec, d->grouped ? "group_by" : "columns", err));
    return spell_out(d->spec, "aggregates", err);
}

static void note_inputs(draft *d, const needle__expr *expression)
{
    for (size_t i = 0; expression && i < expression->input_count; i++)
        d->used[expression->inputs[i]] = true;
}

/* Finds the values that merely copy the source's keys or time, and puts the packing key first if none does.
 */
static needle_status find_copies(draft *d, needle_error *err)
{
    const needle__table_def *source = d->source;
    const ptrdiff_t roles[] = {(ptrdiff_t)source->packing_key, (ptrdiff_t)source->lookup_key, source->time};
    for (size_t i = json_array_size(d->values); i-- > 0;) {
        const json_t *item = json_array_get(d->values, i);
        const char *name = json_string_value(json_object_get(item, "name"));
        needle__view_column column;
        needle__field type = {0};
        NEEDLE__TRY(needle__view_compile(&d->arena, item, &source->schema, false, &column, &type, err));
        if (d->grouped && needle__field_is_nested(&type))
            return needle__fail(err, NEEDLE_EINVAL, "rows cannot be grouped by \"%s\", a list or a struct",
                                name);
        for (size_t k = 0; k < NEEDLE__COUNT(roles); k++) {
            if (roles[k] >= 0 && needle__expr_column(column.expression) == roles[k])
                d->copies[k] = name;
        }
    }
    if (!d->copies[PACKING]) {
        d->copies[PACKING] = source->schema.children[source->packing_key].name;
        d->copies[LOOKUP] =
            source->packing_key == source->lookup_key ? d->copies[PACKING] : d->copies[LOOKUP];
        NEEDLE__TRY(done(json_array_insert_new(d->values, 0, copy_of(d->copies[PACKING])) == 0, err));
    }
    return d->grouped && json_array_size(d->values) > MOST_KEYS
               ? needle__fail(err, NEEDLE_ELIMIT,
                              "a view groups by more than the limit of %d columns, its packing key included",
                              MOST_KEYS)
               : NEEDLE_OK;
}

/* Appends the `name` and `type` of a column, and with `has_id` its id. */
static needle_status list_column(json_t *list, const char *name, const needle__field *field, bool has_id,
                                 needle_error *err)
{
    needle__buf type = {0};
    needle__field_describe(field, &type);
    json_t *column = json_pack("{s:s,s:s}", "name", name, "type", needle__buf_string(&type));
    bool listed = json_array_append_new(list, column) == 0 && !type.failed &&
                  (!has_id || json_object_set_new(column, "id", json_integer(field->id)) == 0);
    needle__buf_release(&type);
    return done(listed, err);
}

static needle_status draft_columns(draft *d, needle_error *err)
{
    json_t *columns = json_object_get(d->plain, "columns");
    const needle__expr *filter;
    NEEDLE__TRY(needle__view_compile_filter(&d->arena, d->spec, &d->source->schema, false, &filter, err));
    note_inputs(d, filter);
    for (size_t i = 0; i < json_array_size(d->items); i++) {
        const json_t *item = json_array_get(d->items, i), *name = json_object_get(item, "name");
        needle__view_column column;
        needle__field type = {0};
        NEEDLE__TRY(needle__view_compile(&d->arena, item, &d->source->schema, false, &column, &type, err));
        note_inputs(d, column.expression);
        NEEDLE__TRY(list_column(columns, json_string_value(name), &type, false, err));
        if (d->grouped && column.function == NEEDLE__VIEW_VALUE)
            NEEDLE__TRY(
                done(json_array_append(json_object_get(d->plain, "sort_key"), (json_t *)name) == 0, err));
    }
    return NEEDLE_OK;
}

/* By default it is a copy of the source's, or else the first date or timestamp that rows are grouped by. */
static needle_status choose_time(draft *d, needle_error *err)
{
    const json_t *given = json_object_get(d->spec, "time_column");
    const json_t *columns = json_object_get(d->plain, "columns");
    const char *chosen = given ? NULL : d->copies[TIME];
    for (size_t i = 0; !chosen && i < json_array_size(d->values); i++) {
        const json_t *column = json_array_get(columns, i), *name = json_object_get(column, "name");
        const char *type = json_string_value(json_object_get(column, "type"));
        bool timed = strcmp(type, "date") == 0 || strncmp(type, "timestamp", strlen("timestamp")) == 0;
        if (given ? json_equal(given, name) : d->grouped && timed)
            chosen = json_string_value(name);
    }
    if (given && !chosen && !json_is_null(given))
        return needle__fail(err, NEEDLE_EINVAL, "a view's time_column must name one of its %s",
                            d->grouped ? "group_by" : "columns");
    return done(json_object_set_new(d->plain, "time_column", chosen ? json_string(chosen) : json_null()) == 0,
                err);
}

static needle_status draft_table(draft *d, needle_error *err)
{
    static const char *const shared[] = {"name", NEEDLE__LAYOUT_SETTINGS};
    d->items = needle__view_items(d->spec);
    d->plain = json_pack("{s:s,s:[],s:s,s:s,s:[],s:s,s:b}", "name", "", "columns", "packing_key",
                         d->copies[PACKING], "lookup_key", d->copies[d->copies[LOOKUP] ? LOOKUP : PACKING],
                         "sort_key", "partition", "none", "tenant_scoped", d->source->tenant_scoped);
    NEEDLE__TRY(done(d->items && d->plain, err));
    if (!d->grouped)
        json_object_del(d->plain, "sort_key");
    for (size_t i = 0; i < NEEDLE__COUNT(shared); i++) {
        json_t *value = json_object_get(d->spec, shared[i]);
        NEEDLE__TRY(done(!value || json_object_set(d->plain, shared[i], value) == 0, err));
    }
    NEEDLE__TRY(draft_columns(d, err));
    NEEDLE__TRY(choose_time(d, err));
    return needle__table_spec_complete(d->plain, err);
}

/* Whoever opens a view of a closed source means it. Any other view closes with its source. */
static needle_status note_opening(json_t *stored, const needle__table_def *source, needle_error *err)
{
    json_object_del(stored, NEEDLE__VIEW_SCOPED_ALONE);
    if (source->tenant_scoped || !json_is_true(json_object_get(stored, "tenant_scoped")))
        return NEEDLE_OK;
    return done(json_object_set_new(stored, NEEDLE__VIEW_SCOPED_ALONE, json_true()) == 0, err);
}

static needle_status add_definition(draft *d, needle_error *err)
{
    static const char *const unused[] = {"partition", "max_event_age", "max_event_ahead", "retention"};
    static const char *const definition[] = {DEFINITION};
    const needle__field *schema = &d->source->schema;
    bool added = true;
    for (size_t i = 0; i < NEEDLE__COUNT(unused); i++)
        json_object_del(d->plain, unused[i]);
    for (size_t i = 0; i < NEEDLE__COUNT(definition); i++) {
        json_t *value = json_object_get(d->spec, definition[i]);
        if (value || strcmp(definition[i], "filter") == 0)
            added &= json_object_set(d->plain, definition[i], value ? value : json_null()) == 0;
    }
    for (size_t i = 0; !d->grouped && i < json_array_size(d->items); i++)
        added &= json_object_update(json_array_get(json_object_get(d->plain, "columns"), i),
                                    json_array_get(d->items, i)) == 0;
    added &= json_object_set_new(d->plain, "source_id", json_integer(d->source->id)) == 0 &&
             json_object_set_new(d->plain, "keeps_lookup_key", json_boolean(d->copies[LOOKUP])) == 0 &&
             json_object_set_new(d->plain, "inputs", json_array()) == 0;
    for (size_t i = 0; added && i < schema->child_count; i++) {
        if (d->used[i])
            NEEDLE__TRY(list_column(json_object_get(d->plain, "inputs"), schema->children[i].name,
                                    &schema->children[i], true, err));
    }
    return done(added, err);
}

static needle_status make_spec(draft *d, needle_error *err)
{
    if (d->source->view)
        return needle__fail(err, NEEDLE_EINVAL, "\"%s\" is itself a view, so it cannot be the source of one",
                            d->source->name);
    d->used = needle__arena_alloc(&d->arena, d->source->schema.child_count, sizeof *d->used);
    NEEDLE__TRY(done(d->used != NULL, err));
    NEEDLE__TRY(needle__spec_check_name(json_string_value(json_object_get(d->spec, "name")), err));
    NEEDLE__TRY(read_lists(d, err));
    NEEDLE__TRY(find_copies(d, err));
    NEEDLE__TRY(draft_table(d, err));
    NEEDLE__TRY(note_opening(d->plain, d->source, err));
    return add_definition(d, err);
}

needle_status needle__view_spec_define(json_t *spec, const needle__table_def *source, needle__table_def **out,
                                       needle_error *err)
{
    draft d = {.source = source, .spec = json_deep_copy(spec)};
    *out = NULL;
    needle_status st = d.spec ? make_spec(&d, err) : needle__no_memory(err);
    if (st == NEEDLE_OK)
        st = needle__table_load_parsed(0, d.plain, out, err);
    json_decref(d.spec);
    json_decref(d.items);
    json_decref(d.plain);
    needle__arena_release(&d.arena);
    return st;
}

needle_status needle__view_spec_redeclare(json_t *spec, const needle__table_def *view,
                                          const needle__table_def *source, needle__table_def **out,
                                          needle_error *err)
{
    const needle__field *inputs = &view->view->inputs;
    needle__table_def then = {.id = source->id,
                              .schema = source->schema,
                              .packing_key = source->packing_key,
                              .lookup_key = source->lookup_key,
                              .time = source->time,
                              .tenant_scoped = source->tenant_scoped};
    needle__field *columns = then.schema.children =
        needle__calloc(source->schema.child_count, sizeof *columns);
    *out = NULL;
    if (!columns)
        return needle__no_memory(err);
    for (size_t i = 0; i < then.schema.child_count; i++) {
        columns[i] = source->schema.children[i];
        ptrdiff_t input = needle__field_pair(inputs, &columns[i], NEEDLE__BY_ID);
        columns[i].name = input >= 0 ? inputs->children[input].name : ""; /* which no expression can name */
    }
    needle_status st = needle__view_spec_define(spec, &then, out, err);
    free(columns);
    return st;
}

needle_status needle__view_spec_alter(const needle__table_def *view, const needle__table_def *source,
                                      const char *changes, needle__table_def **out, needle_error *err)
{
    json_t *asked = NULL, *stored = NULL;
    NEEDLE__TRY(needle__table_spec_alter(view, changes, out, err));
    needle__table_def *altered = *out;
    needle_status st = needle__spec_parse(changes, "the change", &asked, err);
    if (st == NEEDLE_OK && !json_object_get(asked, "tenant_scoped")) {
        json_decref(asked);
        return NEEDLE_OK;
    }
    *out = NULL;
    if (st == NEEDLE_OK)
        st = needle__spec_parse(altered->json, "the view's spec", &stored, err);
    if (st == NEEDLE_OK)
        st = note_opening(stored, source, err);
    if (st == NEEDLE_OK)
        st = needle__table_load_parsed(view->id, stored, out, err);
    json_decref(asked);
    json_decref(stored);
    needle__table_release(altered);
    return st;
}
