#include "lake/read/access.h"

#include "auth/scope.h"
#include "catalog/view.h"
#include "lake/read/key_scope.h"
#include "lake/read/logical_tables.h"
#include "query/spelling.h"

typedef struct {
    needle_lake *lake;
    needle__arena *arena;
    needle__access *out;
    const needle__control *control;
    bool confined;
    bool as_is;
    bool with_keys; /* which a reader soon needs, and would otherwise load the parts again for */
} resolver;

static needle_status refuse(const char *table, needle_error *err)
{
    return needle__fail(err, NEEDLE_EFORBIDDEN, "the scope reaches no table \"%s\"", table);
}

static ptrdiff_t position_of(const needle__field *schema, int32_t id)
{
    return needle__field_pair(schema, &(needle__field){.name = "", .id = id, .has_id = true}, NEEDLE__BY_ID);
}

static needle_status project(const resolver *r, const needle__logical_table *logical, needle_error *err)
{
    const needle__field *physical = &r->out->pinned.table->schema;
    needle__field *schema = &r->out->schema;
    *schema = (needle__field){.name = "", .type = NEEDLE__STRUCT};
    schema->children = needle__arena_alloc(r->arena, logical->column_count, sizeof *schema->children);
    if (!schema->children)
        return needle__no_memory(err);
    for (size_t i = 0; i < logical->column_count; i++) {
        ptrdiff_t found = position_of(physical, logical->columns[i].id);
        if (found < 0)
            continue;
        schema->children[schema->child_count] = physical->children[found];
        schema->children[schema->child_count++].name = logical->columns[i].name;
    }
    r->out->logical = true;
    return NEEDLE_OK;
}

static bool may_see(const resolver *r, const needle__table_def *table, needle_text tenant)
{
    if (!r->confined)
        return true;
    return tenant.data ? needle__logical_tables_open_to_tenants(r->lake, table)
                       : table->packing_key == table->lookup_key;
}

/* A physical table that the caller may see comes first, and then one of the namespace's logical tables. */
static needle_status find_table(const resolver *r, const char *name, needle_text tenant, needle_error *err)
{
    needle__pinned *pinned = &r->out->pinned;
    needle__part_filter filter = {.no_parts = true, .as_is = r->as_is, .with_keys = r->with_keys};
    needle_status st = needle__lake_pin(r->lake, name, 0, &filter, pinned, r->control, err);
    if (st == NEEDLE_OK && may_see(r, pinned->table, tenant)) {
        r->out->schema = pinned->table->schema;
        return NEEDLE_OK;
    }
    if (st != NEEDLE_OK && st != NEEDLE_ENOTFOUND)
        return st;
    needle__pinned_release(pinned);

    needle__logical_table logical = {0};
    if (tenant.data && !r->as_is)
        NEEDLE__TRY(needle__logical_tables_find(r->lake, tenant, name, r->arena, &logical, r->control, err));
    st = NEEDLE_ENOTFOUND;
    if (logical.name)
        st = needle__lake_pin(r->lake, NULL, logical.table_id, &filter, pinned, r->control, err);
    if (st == NEEDLE_OK)
        return project(r, &logical, err);
    if (st != NEEDLE_ENOTFOUND)
        return st;
    return r->confined ? refuse(name, err) : needle__fail(err, st, "the lake has no table \"%s\"", name);
}

/* Keeps a copy of the text, and parses it as one of the table's columns. */
static needle_status parse(const resolver *r, size_t column, needle_text *text, needle__bytes *out,
                           needle_error *err)
{
    const needle__field *field = &r->out->pinned.table->schema.children[column];
    needle__buf key = {0};
    needle_status st = needle__key_parse_exact(&field, 1, *text, &key, err);
    *out = (needle__bytes){needle__arena_copy(r->arena, key.data, key.size), key.size};
    text->data = needle__arena_copy(r->arena, text->data, text->size);
    if (st == NEEDLE_OK && (key.failed || !out->next || !text->data))
        st = needle__no_memory(err);
    needle__buf_release(&key);
    if (st == NEEDLE_EINVAL && r->confined) /* the message would tell of the column */
        return needle__fail(err, NEEDLE_EFORBIDDEN, "the scope reaches nothing in this table");
    return st;
}

static needle_status find_rows(const resolver *r, needle_text asked_tenant, needle_error *err)
{
    needle__access *a = r->out;
    const needle__table_def *table = a->pinned.table;
    if (a->key_text.data)
        NEEDLE__TRY(parse(r, table->lookup_key, &a->key_text, &a->key, err));
    if (!a->tenant_text.data && table->packing_key == table->lookup_key)
        a->tenant_text = a->key_text;
    if (!a->tenant_text.data)
        return NEEDLE_OK;
    NEEDLE__TRY(parse(r, table->packing_key, &a->tenant_text, &a->tenant, err));

    needle__bytes asked = a->tenant;
    if (asked_tenant.data)
        NEEDLE__TRY(parse(r, table->packing_key, &asked_tenant, &asked, err));
    bool other_key = a->key_text.data && table->packing_key == table->lookup_key &&
                     needle__bytes_compare(a->key, a->tenant) != 0;
    if (other_key || needle__bytes_compare(asked, a->tenant) != 0)
        return needle__fail(err, NEEDLE_EFORBIDDEN, "the namespace is not that of the scope");
    return NEEDLE_OK;
}

static needle_status resolve(resolver r, const needle__access_request *request, needle_error *err)
{
    needle__access *out = r.out;
    r.confined = needle__scope_confined(request->scope);
    r.with_keys = request->action != NEEDLE_ACTION_WRITE;
    *out = (needle__access){.tenant_text = request->namespace_id};
    if (!request->table)
        return needle__fail(err, NEEDLE_EINVAL, "no table was named");
    NEEDLE__TRY(needle__text_check(request->namespace_id, "the namespace", err));
    NEEDLE__TRY(needle_scope_check(request->scope, request->action, request->table, err));
    if (r.confined) {
        out->tenant_text = request->scope->spec.namespace_id;
        out->key_text = request->scope->spec.key;
    }
    NEEDLE__TRY(find_table(&r, request->table, out->tenant_text, err));

    const needle__table_def *table = out->pinned.table;
    if (request->action == NEEDLE_ACTION_WRITE)
        NEEDLE__TRY(needle__view_refuse_writes(table, err));
    /* The scope's key is one of the source's, and the view's rows are computed from other keys' too. */
    if (out->key_text.data && table->view && !table->view->keeps_lookup_key)
        return refuse(request->table, err);
    if (out->key_text.data)
        NEEDLE__TRY(needle__key_scope_admit(request->scope, &out->pinned, r.as_is, r.control, err));
    const needle__field *columns = table->schema.children;
    out->packing_key = position_of(&out->schema, columns[table->packing_key].id);
    out->lookup_key = position_of(&out->schema, columns[table->lookup_key].id);
    out->time = table->time >= 0 ? position_of(&out->schema, columns[table->time].id) : -1;
    return find_rows(&r, request->namespace_id, err);
}

needle_status needle__access_resolve(needle_lake *lake, const needle__access_request *request,
                                     needle__arena *arena, needle__access *out,
                                     const needle__control *control, needle_error *err)
{
    return resolve((resolver){.lake = lake, .arena = arena, .out = out, .control = control}, request, err);
}

needle_status needle__access_resolve_as_is(needle_lake *lake, const needle__access_request *request,
                                           needle__arena *arena, needle__access *out, needle_error *err)
{
    return resolve((resolver){.lake = lake, .arena = arena, .out = out, .as_is = true}, request, err);
}
