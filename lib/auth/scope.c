/* Builds scopes, and decides what they allow. */
#include "auth/scope.h"

#include "base/json.h"
#include "base/memory.h"
#include "base/options.h"
#include "base/utf8.h"

enum { ACCESS_FLAGS = NEEDLE_SCOPE_READ | NEEDLE_SCOPE_WRITE, KNOWN_FLAGS = ACCESS_FLAGS | NEEDLE_SCOPE_ALL };

static bool is_text(needle_text text)
{
    return text.data ? needle__utf8_valid(text.data, text.size) : text.size == 0;
}

static needle_status check_spec(const needle_scope_spec *spec, needle_error *err)
{
    bool confined = spec->key.data || spec->namespace_id.data, all = spec->flags & NEEDLE_SCOPE_ALL;
    NEEDLE__TRY(needle__flags_check(spec->flags, KNOWN_FLAGS, err));
    if (!(spec->flags & ACCESS_FLAGS))
        return needle__fail(err, NEEDLE_EINVAL, "a scope must allow reading or writing");
    if (!confined && !all)
        return needle__fail(err, NEEDLE_EINVAL, "a scope needs a key, a namespace or all");
    if (confined && all)
        return needle__fail(err, NEEDLE_EINVAL, "a scope for all cannot also have a key or a namespace");
    if (!is_text(spec->key) || !is_text(spec->namespace_id))
        return needle__fail(err, NEEDLE_EINVAL, "a scope's key and namespace must be UTF-8");
    for (size_t i = 0; i < spec->table_count; i++) {
        if (!spec->tables || !spec->tables[i] ||
            !needle__utf8_valid(spec->tables[i], strlen(spec->tables[i])))
            return needle__fail(err, NEEDLE_EINVAL, "table %zu of the scope is missing or not UTF-8", i + 1);
    }
    return NEEDLE_OK;
}

static bool own_text(needle__arena *arena, needle_text *text)
{
    if (!text->data)
        return true;
    text->data = needle__arena_copy(arena, text->data, text->size);
    return text->data != NULL;
}

static bool own_tables(needle__arena *arena, needle_scope_spec *spec)
{
    if (!spec->tables)
        return true;
    const char **names = needle__arena_alloc(arena, spec->table_count + 1, sizeof *names);
    for (size_t i = 0; names && i < spec->table_count; i++) {
        names[i] = needle__arena_text(arena, spec->tables[i]);
        if (!names[i])
            return false;
    }
    spec->tables = names;
    return names != NULL;
}

needle_scope *needle__scope_none(void)
{
    static needle_scope none;
    return &none;
}

needle_status needle_scope_open(const needle_scope_spec *spec, needle_scope **out, needle_error *err)
{
    needle_scope_spec ours;
    NEEDLE__REQUIRE(out, err);
    *out = needle__scope_none();
    NEEDLE__TRY(NEEDLE__OPTIONS(&ours, spec, err));
    NEEDLE__TRY(check_spec(&ours, err));

    needle_scope *scope = needle__calloc(1, sizeof *scope);
    if (!scope || !own_text(&scope->arena, &ours.key) || !own_text(&scope->arena, &ours.namespace_id) ||
        !own_tables(&scope->arena, &ours)) {
        needle_scope_close(scope);
        return needle__no_memory(err);
    }
    scope->spec = ours;
    *out = scope;
    return NEEDLE_OK;
}

needle_status needle__scope_operator(needle_scope **out, needle_error *err)
{
    needle_scope_spec spec = {.struct_size = sizeof spec, .flags = KNOWN_FLAGS};
    NEEDLE__TRY(needle_scope_open(&spec, out, err));
    (*out)->is_operator = true;
    return NEEDLE_OK;
}

void needle_scope_close(needle_scope *scope)
{
    if (!scope || scope == needle__scope_none())
        return;
    needle__arena_release(&scope->arena);
    free(scope);
}

const needle_scope_spec *needle_scope_spec_of(const needle_scope *scope)
{
    return scope ? &scope->spec : NULL;
}

static void write_text_claim(needle__buf *out, const char *name, needle_text text)
{
    if (!text.data)
        return;
    needle__json_next(out, name);
    needle__json_quote(out, text.data, text.size);
}

void needle__scope_write_claims(const needle_scope *scope, needle__buf *out)
{
    static const char *const access[] = {
        [NEEDLE_SCOPE_READ] = "read", [NEEDLE_SCOPE_WRITE] = "write", [ACCESS_FLAGS] = "read write"};
    const needle_scope_spec *spec = &scope->spec;

    needle__json_text(out, "scope", access[spec->flags & ACCESS_FLAGS]);
    if (spec->flags & NEEDLE_SCOPE_ALL)
        needle__json_bool(out, "all", true);
    write_text_claim(out, "key", spec->key);
    write_text_claim(out, "namespace", spec->namespace_id);
    if (spec->tables) {
        needle__json_open(out, "tables", '[');
        for (size_t i = 0; i < spec->table_count; i++)
            needle__json_text(out, NULL, spec->tables[i]);
        needle__json_close(out, ']');
    }
}

needle_status needle_scope_describe(const needle_scope *scope, char **report, needle_error *err)
{
    needle__buf out = {0};
    NEEDLE__REQUIRE(report, err);
    *report = NULL;
    if (!scope || scope == needle__scope_none())
        return needle__fail(err, NEEDLE_EINVAL, "there is no scope to describe");
    needle__json_open(&out, NULL, '{');
    needle__json_bool(&out, "operator", scope->is_operator);
    needle__scope_write_claims(scope, &out);
    needle__json_close(&out, '}');
    return needle__buf_finish(&out, report, err);
}

static bool reaches_table(const needle_scope_spec *spec, const char *table)
{
    for (size_t i = 0; table && i < spec->table_count; i++) {
        if (strcmp(spec->tables[i], table) == 0)
            return true;
    }
    return !spec->tables;
}

needle_status needle_scope_check(const needle_scope *scope, needle_action action, const char *table,
                                 needle_error *err)
{
    if ((unsigned)action > NEEDLE_ACTION_OPERATE)
        return needle__fail(err, NEEDLE_EINVAL, "unknown action %d", (int)action);
    if (!scope || scope->is_operator)
        return NEEDLE_OK;
    if (action == NEEDLE_ACTION_OPERATE)
        return needle__fail(err, NEEDLE_EFORBIDDEN, "only the operator may do this");

    bool writing = action == NEEDLE_ACTION_WRITE;
    if (!(scope->spec.flags & (writing ? NEEDLE_SCOPE_WRITE : NEEDLE_SCOPE_READ)))
        return needle__fail(err, NEEDLE_EFORBIDDEN, "the scope does not allow %s",
                            writing ? "writing" : "reading");
    if (!reaches_table(&scope->spec, table))
        return needle__fail(err, NEEDLE_EFORBIDDEN, "the table is not among those of the scope");
    if (action == NEEDLE_ACTION_INSPECT && needle__scope_confined(scope))
        return needle__fail(err, NEEDLE_EFORBIDDEN, "a scope for one %s cannot see across the table",
                            scope->spec.key.data ? "key" : "namespace");
    return NEEDLE_OK;
}

/* Text that is no key of this table is refused like any other key: its parse error would name the type. */
static needle_status admit_keys(needle_text granted, const needle__scope_lookup *lookup, needle_error *err)
{
    needle__buf own = {0}, asked = {0};
    needle_status st = lookup->canonical(lookup->context, granted, true, &own, NULL);
    for (size_t i = 0; st == NEEDLE_OK && i < lookup->key_count; i++) {
        asked.size = 0;
        st = lookup->canonical(lookup->context, lookup->keys[i], false, &asked, NULL);
        if (asked.size != own.size || (own.size > 0 && memcmp(asked.data, own.data, own.size) != 0))
            st = st == NEEDLE_OK ? NEEDLE_EFORBIDDEN : st;
    }
    bool no_memory = st == NEEDLE_ENOMEM || own.failed || asked.failed;
    needle__buf_release(&own);
    needle__buf_release(&asked);
    if (no_memory)
        return needle__no_memory(err);
    return st == NEEDLE_OK ? st : needle__fail(err, NEEDLE_EFORBIDDEN, "the scope is for another key");
}

needle_status needle__scope_admit(const needle_scope *scope, const needle__scope_lookup *lookup,
                                  needle_error *err)
{
    needle_action action = lookup->by_dimension ? NEEDLE_ACTION_INSPECT : NEEDLE_ACTION_READ;
    NEEDLE__TRY(needle_scope_check(scope, action, lookup->table, err));
    if (lookup->unverified &&
        needle_scope_check(scope, NEEDLE_ACTION_OPERATE, lookup->table, NULL) != NEEDLE_OK)
        return needle__fail(err, NEEDLE_EFORBIDDEN, "only the operator may read without verification");
    if (!needle__scope_confined(scope))
        return NEEDLE_OK;
    if (scope->spec.namespace_id.data)
        return needle__fail(err, NEEDLE_EFORBIDDEN, "the table has no namespaces, and the scope is for one");
    return admit_keys(scope->spec.key, lookup, err);
}
