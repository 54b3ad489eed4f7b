#include "catalog/computed.h"

#include "base/memory.h"
#include "expr/expr.h"
#include "expr/lex.h"

static const char *const kinds[] = {[NEEDLE__COLUMN_DEFAULT] = "default",
                                    [NEEDLE__COLUMN_MATERIALIZED] = "materialized",
                                    [NEEDLE__COLUMN_ALIAS] = "alias"};

/* The kind that follows a type, and the word that names it. */
static needle__column_kind kind_after(const char *type, needle__expr_token *word)
{
    size_t size = 0;
    for (ptrdiff_t depth = 0; type[size] && (type[size] != ',' || depth > 0); size++) {
        depth += (type[size] == '<' || type[size] == '(') - (type[size] == '>' || type[size] == ')');
        if (depth > 0 || !strchr(" \t\r\n", type[size]) || type[size + 1] <= ' ')
            continue;
        *word = needle__token_at(type + size);
        for (needle__column_kind kind = NEEDLE__COLUMN_DEFAULT; kind <= NEEDLE__COLUMN_ALIAS; kind++) {
            if (needle__token_is(word, kinds[kind]))
                return kind;
        }
    }
    return NEEDLE__COLUMN_PLAIN;
}

size_t needle__computed_length(const char *type)
{
    needle__expr_token token;
    if (kind_after(type, &token) == NEEDLE__COLUMN_PLAIN)
        return 0;
    for (ptrdiff_t depth = 0; token.kind != NEEDLE__TOKEN_END && (depth > 0 || *token.start != ',');) {
        depth += (*token.start == '(') - (*token.start == ')');
        token = needle__token_at(token.end);
    }
    return (size_t)(token.start - type);
}

static needle_status split_type(json_t *column, needle_error *err)
{
    const char *type = json_string_value(json_object_get(column, "type"));
    needle__expr_token word;
    needle__column_kind kind = type ? kind_after(type, &word) : NEEDLE__COLUMN_PLAIN;
    if (kind == NEEDLE__COLUMN_PLAIN || json_object_get(column, kinds[kind]))
        return NEEDLE_OK;
    const char *end = word.start;
    while (end > type && strchr(" \t\r\n", end[-1]))
        end--;
    if (json_object_set_new(column, kinds[kind], json_string(word.end + strspn(word.end, " \t\r\n"))) != 0 ||
        json_object_set_new(column, "type", json_stringn(type, (size_t)(end - type))) != 0)
        return needle__no_memory(err);
    return NEEDLE_OK;
}

needle_status needle__computed_normalize(json_t *column, needle_error *err)
{
    for (needle__column_kind kind = NEEDLE__COLUMN_DEFAULT; kind <= NEEDLE__COLUMN_ALIAS; kind++) {
        const json_t *value = json_object_get(column, kinds[kind]);
        if (!json_is_integer(value) && !json_is_boolean(value))
            continue;
        json_t *text;
        if (json_is_integer(value))
            text = json_sprintf("%lld", json_integer_value(value));
        else
            text = json_string(json_is_true(value) ? "true" : "false");
        if (json_object_set_new(column, kinds[kind], text) != 0)
            return needle__no_memory(err);
    }
    return split_type(column, err);
}

needle_status needle__computed_kind(const json_t *column, needle__column_kind *out, needle_error *err)
{
    *out = NEEDLE__COLUMN_PLAIN;
    for (needle__column_kind kind = NEEDLE__COLUMN_DEFAULT; kind <= NEEDLE__COLUMN_ALIAS; kind++) {
        const json_t *text = json_object_get(column, kinds[kind]);
        if (text && *out != NEEDLE__COLUMN_PLAIN)
            return needle__fail(err, NEEDLE_EINVAL, "it cannot be both %s and %s", kinds[*out], kinds[kind]);
        if (text && !json_is_string(text))
            return needle__fail(err, NEEDLE_EINVAL, "\"%s\" must be an expression as text, such as \"0.5\"",
                                kinds[kind]);
        *out = text ? kind : *out;
    }
    return NEEDLE_OK;
}

typedef struct {
    size_t column;
    size_t next_input;
} visit;

static needle_status refuse_cycle(const needle__table_def *t, const visit *path, size_t depth, size_t column,
                                  needle_error *err)
{
    needle__buf names = {0};
    size_t first = 0;
    while (path[first].column != column)
        first++;
    for (size_t i = first; i < depth; i++)
        needle__buf_printf(&names, "\"%s\" -> ", t->schema.children[path[i].column].name);
    needle__error_set(err, NEEDLE_EINVAL, "the computed columns form a cycle: %s\"%s\"",
                      needle__buf_string(&names), t->schema.children[column].name);
    needle__buf_release(&names);
    return NEEDLE_EINVAL;
}

/* Depth first, with a stack of its own, since a chain may be as long as the table is wide. */
static needle_status put_in_order(needle__table_def *t, needle_error *err)
{
    enum { UNSEEN, ON_PATH, PLACED };
    size_t count = t->schema.child_count;
    size_t *order = needle__arena_alloc(&t->arena, count, sizeof *order);
    visit *path = needle__arena_alloc(&t->arena, count, sizeof *path);
    uint8_t *states = needle__arena_alloc(&t->arena, count, 1);
    if (!order || !path || !states)
        return needle__no_memory(err);
    t->computed = order;
    for (size_t start = 0, depth = 0; start < count || depth > 0;) {
        visit *top = depth > 0 ? &path[depth - 1] : NULL;
        const needle__expr *expr = top ? t->columns[top->column].expression : NULL;
        if (top && top->next_input == expr->input_count) {
            states[top->column] = PLACED;
            order[t->computed_count++] = path[--depth].column;
            continue;
        }
        size_t column = top ? expr->inputs[top->next_input++] : start++;
        if (states[column] == ON_PATH)
            return refuse_cycle(t, path, depth, column, err);
        if (states[column] == UNSEEN && t->columns[column].expression) {
            states[column] = ON_PATH;
            path[depth++] = (visit){column, 0};
        }
    }
    return NEEDLE_OK;
}

void needle__computed_mark_roles(needle__table_def *t)
{
    needle__column_def *defs = t->columns;
    defs[t->packing_key].checked = defs[t->lookup_key].checked = true;
    defs[t->packing_key].orders = defs[t->lookup_key].orders = true;
    if (t->time >= 0) {
        defs[t->time].orders = true;
        defs[t->time].checked |= t->past_window_ms > 0 || t->future_window_ms > 0;
    }
    for (size_t i = 0; i < t->sort_key_count; i++)
        defs[t->sort_key[i]].orders = true;
    for (size_t i = t->computed_count; i-- > 0;) {
        needle__column_def *def = &defs[t->computed[i]];
        def->written |= def->kind != NEEDLE__COLUMN_ALIAS;
        def->tested |= def->written || def->expression->fallible;
        for (size_t k = 0; k < def->expression->input_count; k++) {
            defs[def->expression->inputs[k]].checked |= def->checked;
            defs[def->expression->inputs[k]].written |= def->written;
            defs[def->expression->inputs[k]].tested |= def->tested;
        }
    }
}

needle_status needle__computed_compile(needle__table_def *t, const json_t *columns, needle_error *err)
{
    needle__column_def *defs = t->columns;
    size_t count = t->schema.child_count;
    bool any = false;
    t->stored = t->schema;
    for (size_t i = 0; i < count; i++) {
        const needle__field *field = &t->schema.children[i];
        if (defs[i].kind == NEEDLE__COLUMN_PLAIN)
            continue;
        const char *text =
            json_string_value(json_object_get(json_array_get(columns, i), kinds[defs[i].kind]));
        needle_status st = needle__expr_load(&t->arena, text, &t->schema, field,
                                             field->id < t->lenient_below_id, &defs[i].expression, err);
        if (st != NEEDLE_OK)
            return needle__error_prefix(err, st, "column \"%s\"", field->name);
        any = true;
    }
    if (!any)
        return NEEDLE_OK;
    NEEDLE__TRY(put_in_order(t, err));
    needle__computed_mark_roles(t);
    t->stored.children = needle__arena_alloc(&t->arena, count, sizeof *t->stored.children);
    if (!t->stored.children)
        return needle__no_memory(err);
    t->stored.child_count = 0;
    for (size_t i = 0; i < count; i++) {
        defs[i].stored = t->stored.child_count;
        if (defs[i].kind != NEEDLE__COLUMN_ALIAS)
            t->stored.children[t->stored.child_count++] = t->schema.children[i];
    }
    return NEEDLE_OK;
}

static needle_status respell(const needle__column_def *def, const needle__field *names, json_t *column,
                             needle_error *err)
{
    needle__buf text = {0};
    needle_status st = needle__expr_respell(def->expression, names, &text, err);
    if (st == NEEDLE_OK &&
        json_object_set_new(column, kinds[def->kind], json_stringn((const char *)text.data, text.size)) != 0)
        st = needle__no_memory(err);
    needle__buf_release(&text);
    return st;
}

needle_status needle__computed_names(const json_t *columns, needle__field *out, needle_error *err)
{
    *out = (needle__field){.type = NEEDLE__STRUCT, .child_count = json_array_size(columns)};
    out->children = needle__calloc(out->child_count, sizeof *out->children);
    if (!out->children)
        return needle__no_memory(err);
    for (size_t i = 0; i < out->child_count; i++) {
        const json_t *column = json_array_get(columns, i);
        out->children[i] = (needle__field){.name = json_string_value(json_object_get(column, "name")),
                                           .id = (int32_t)json_integer_value(json_object_get(column, "id")),
                                           .has_id = true};
    }
    return NEEDLE_OK;
}

needle_status needle__computed_follow(const needle__table_def *t, json_t *columns, needle_error *err)
{
    needle__field names;
    needle_status st = needle__computed_names(columns, &names, err);
    for (size_t i = 0; st == NEEDLE_OK && i < t->computed_count; i++) {
        ptrdiff_t kept = needle__field_pair(&names, &t->schema.children[t->computed[i]], NEEDLE__BY_ID);
        if (kept >= 0)
            st = respell(&t->columns[t->computed[i]], &names, json_array_get(columns, (size_t)kept), err);
        if (st == NEEDLE_EINVAL)
            needle__error_add_prefix(err, st, "drop column \"%s\" too, or first", names.children[kept].name);
    }
    free(names.children);
    return st;
}

/* A reader sees from a part's own types that its materialized values are from before a widening, and computes
 * them again. It cannot do so for a default, which may have been given, nor see that an alias has widened. */
needle_status needle__computed_check_widening(const needle__table_def *before, const needle__table_def *after,
                                              needle_error *err)
{
    const needle__field *fields = after->schema.children;
    const needle__field **causes = needle__calloc(after->schema.child_count, sizeof(needle__field *));
    if (!causes)
        return needle__no_memory(err);
    for (size_t i = 0; after->computed_count > 0 && i < after->schema.child_count; i++) {
        ptrdiff_t was = needle__field_pair(&before->schema, &fields[i], NEEDLE__BY_ID);
        if (was >= 0 && !needle__field_same(&before->schema.children[was], &fields[i], NEEDLE__BY_ID))
            causes[i] = &fields[i];
    }
    needle_status st = NEEDLE_OK;
    for (size_t i = 0; st == NEEDLE_OK && i < after->computed_count; i++) {
        size_t column = after->computed[i];
        const needle__column_def *def = &after->columns[column];
        if (def->orders || needle__field_pair(&before->schema, &fields[column], NEEDLE__BY_ID) < 0)
            continue;
        const needle__field *cause =
            def->expression->input_count > 0 || fields[column].type == NEEDLE__FLOAT ? causes[column] : NULL;
        bool by_alias = false;
        for (size_t k = 0; k < def->expression->input_count && !by_alias; k++) {
            const needle__field *through = causes[def->expression->inputs[k]];
            cause = through ? through : cause;
            by_alias = through && after->columns[through - fields].kind == NEEDLE__COLUMN_ALIAS;
        }
        if (cause && def->kind != NEEDLE__COLUMN_ALIAS && (by_alias || def->kind == NEEDLE__COLUMN_DEFAULT))
            st = needle__fail(
                err, NEEDLE_EINVAL,
                "column \"%s\" cannot widen, since that could change what the %s column \"%s\" has stored",
                cause->name, kinds[def->kind], fields[column].name);
        causes[column] = causes[column] && !by_alias ? causes[column] : cause;
    }
    free(causes);
    return st;
}
