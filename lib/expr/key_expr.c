#include "expr/key_expr.h"

#include "base/memory.h"
#include "expr/compiler.h"
#include "expr/lex.h"

#define SORTED_SUFFIX ":sorted"

static const needle__field null_type = {.name = "", .type = NEEDLE__NULL, .nullable = true};

static bool is_name(const needle__expr_token *token)
{
    return token->kind == NEEDLE__TOKEN_NAME ||
           (token->kind == NEEDLE__TOKEN_WORD && !needle__token_is_reserved(token));
}

/* Finds "AS NAME" at the end of the text. */
static bool find_alias(const char *text, needle__expr_token *as, needle__expr_token *name)
{
    *as = *name = (needle__expr_token){NEEDLE__TOKEN_END, text, text};
    size_t count = 0;
    for (needle__expr_token next = needle__token_at(text); next.kind != NEEDLE__TOKEN_END; count++) {
        *as = *name;
        *name = next;
        next = needle__token_at(next.end);
    }
    bool named = name->kind == NEEDLE__TOKEN_NAME || name->kind == NEEDLE__TOKEN_WORD;
    return count > 2 && named && needle__token_is(as, "as");
}

static bool starts_as_expression(needle__arena *arena, const char *text)
{
    needle__expr_token first = needle__token_at(text), second = needle__token_at(first.end);
    if (needle__token_is(&first, "case"))
        return second.kind != NEEDLE__TOKEN_END && strcasestr(text, "then") != NULL;
    if (first.kind != NEEDLE__TOKEN_WORD || !needle__token_is(&second, "("))
        return false;
    const char *name = needle__token_text(arena, &first);
    return !name || needle__token_is_reserved(&first) || needle__function_varies(name) ||
           needle__function_find(&(needle__compiler){0}, name);
}

/* A place in an expression that may name an operand. */
typedef struct {
    needle__expr_token first, last;
} mention;

/* Moves to the next mention. Start with `last` as an empty token at the start of the text. */
static bool next_mention(mention *m)
{
    for (needle__expr_token before = m->last;; before = m->first) {
        m->first = m->last = needle__token_at(before.end);
        if (m->first.kind == NEEDLE__TOKEN_END)
            return false;
        needle__expr_token after = needle__token_at(m->first.end);
        if (needle__token_is(&m->first, "as") && needle__token_at(after.end).kind == NEEDLE__TOKEN_END)
            return false;
        bool is_type = needle__token_is(&before, "as") || needle__token_is(&before, "::");
        if (!is_name(&m->first) || is_type || needle__token_is(&after, "("))
            continue;
        while (needle__token_is(&after, ".")) {
            needle__expr_token field = needle__token_at(after.end);
            if (field.kind != NEEDLE__TOKEN_NAME && field.kind != NEEDLE__TOKEN_WORD)
                break;
            m->last = field;
            after = needle__token_at(field.end);
        }
        return true;
    }
}

static mention before_mentions(const char *text)
{
    return (mention){.last = {NEEDLE__TOKEN_END, text, text}};
}

/* The key path of a mention, or NULL when out of memory. */
static const char *path_of(needle__arena *arena, const mention *m)
{
    needle__buf path = {0};
    for (needle__expr_token token = m->first; token.start <= m->last.start;
         token = needle__token_at(token.end)) {
        const char *part = needle__token_text(arena, &token);
        path.failed |= !part || !needle__buf_text(&path, part);
    }
    const char *kept = path.failed ? NULL : needle__arena_copy(arena, path.data, path.size);
    needle__buf_release(&path);
    return kept;
}

static size_t find_operand(const needle__key_definition *d, const char *path)
{
    size_t at = 1;
    while (at < d->operand_count && strcmp(d->operands[at], path) != 0)
        at++;
    return at;
}

/* Lists the operands, and writes the expression with each dotted path as one name. */
static needle_status flatten(needle__arena *arena, const char *end, const char **operands,
                             needle__key_definition *d, needle__buf *out, needle_error *err)
{
    const char *copied = d->text;
    for (mention m = before_mentions(d->text); next_mention(&m);) {
        const char *path = path_of(arena, &m);
        if (!path)
            return needle__no_memory(err);
        if (find_operand(d, path) == d->operand_count) {
            if (d->operand_count > NEEDLE__MAX_OPERANDS)
                return needle__fail(err, NEEDLE_ELIMIT,
                                    "the expression reads more than the limit of %d columns",
                                    NEEDLE__MAX_OPERANDS);
            operands[d->operand_count++] = path;
        }
        if (m.first.start == m.last.start)
            continue;
        needle__buf_append(out, copied, (size_t)(m.first.start - copied));
        needle__token_put_name(path, true, out);
        copied = m.last.end;
    }
    needle__buf_append(out, copied, (size_t)(end - copied));
    d->expression = out->failed ? NULL : needle__arena_copy(arena, out->data, out->size);
    return d->expression ? NEEDLE_OK : needle__no_memory(err);
}

needle_status needle__key_definition_parse(needle__arena *arena, const char *text, bool sortable,
                                           needle__key_definition *out, needle_error *err)
{
    size_t size = strlen(text), suffix = strlen(SORTED_SUFFIX);
    bool sorted = sortable && size > suffix && strcmp(text + size - suffix, SORTED_SUFFIX) == 0;
    size -= sorted ? suffix : 0;
    const char **operands = needle__arena_alloc(arena, 1 + NEEDLE__MAX_OPERANDS, sizeof *operands);
    text = needle__arena_copy(arena, text, size);
    if (!operands || !text)
        return needle__no_memory(err);
    operands[0] = text;
    *out = (needle__key_definition){text, text, sorted, NULL, operands, 1};

    needle__expr_token as, name;
    bool named = find_alias(text, &as, &name);
    if (!named && !starts_as_expression(arena, text))
        return NEEDLE_OK;
    if (named && !(out->name = needle__token_text(arena, &name)))
        return needle__no_memory(err);
    if (!*out->name)
        return needle__fail(err, NEEDLE_EINVAL, "the name after AS in \"%s\" is empty", text);
    needle__buf flat = {0};
    needle_status st = flatten(arena, named ? as.start : text + size, operands, out, &flat, err);
    needle__buf_release(&flat);
    return st;
}

needle_status needle__key_source_find(needle__arena *arena, const needle__key_definition *definition,
                                      const needle__field *root, needle__key_source *out, needle_error *err)
{
    *out = (needle__key_source){
        definition, needle__arena_alloc(arena, definition->operand_count, sizeof *out->operands), NULL};
    if (!out->operands)
        return needle__no_memory(err);
    for (size_t i = 0; i < definition->operand_count; i++) {
        needle__operand_path *operand = &out->operands[i];
        (void)needle__key_path_resolve(root, definition->operands[i], &operand->path, &operand->members,
                                       NULL);
    }
    if (definition->expression && out->operands->members) /* `lower(a` is no JSON column */
        out->operands->path.field = NULL;
    return NEEDLE_OK;
}

/* How the values come from operands of certain types. */
typedef struct {
    const needle__expr *expr; /* NULL: they are those of `operand` */
    size_t operand;
    bool by_item; /* operands that are lists are taken item by item */
} recipe;

static const needle__field *innermost(const needle__field *field)
{
    while (field->type == NEEDLE__LIST)
        field = field->children;
    return field;
}

/* Column i of the expression's schema is operand i + 1. */
static needle_status compile(needle__arena *arena, const needle__key_definition *d,
                             const needle__field *const *types, recipe *r, needle_error *err)
{
    needle__field *schema = needle__arena_alloc(arena, d->operand_count, sizeof *schema);
    if (!schema)
        return needle__no_memory(err);
    *schema = (needle__field){
        .name = "", .type = NEEDLE__STRUCT, .child_count = d->operand_count - 1, .children = schema + 1};
    for (size_t i = 1; i < d->operand_count; i++) {
        const needle__field *type = types[i] ? types[i] : &null_type;
        schema[i] = r->by_item ? *innermost(type) : *type;
        schema[i].name = d->operands[i];
    }
    return needle__expr_compile(arena, d->expression, schema, NULL, &r->expr, err);
}

/* types[i] is NULL for a missing operand. */
static needle_status find_recipe(needle__arena *arena, const needle__key_definition *d,
                                 const needle__field *const *types, recipe *out, needle_error *err)
{
    *out = (recipe){0};
    if (types[0] || !d->expression)
        return NEEDLE_OK;
    needle__expr_token first = needle__token_at(d->expression);
    if (is_name(&first) && needle__token_at(first.end).kind == NEEDLE__TOKEN_END) {
        out->operand = 1;
        return NEEDLE_OK;
    }
    needle_status st = compile(arena, d, types, out, err);
    if (st != NEEDLE_EINVAL)
        return st;
    out->by_item = true;
    return compile(arena, d, types, out, err);
}

static bool reads(const recipe *r, size_t operand)
{
    for (size_t i = 0; r->expr && i < r->expr->input_count; i++) {
        if (r->expr->inputs[i] + 1 == operand)
            return true;
    }
    return !r->expr && operand == r->operand;
}

static needle_status refuse_missing(const needle__key_definition *d, size_t operand,
                                    const needle__field *root, needle_error *err)
{
    needle__operand_path none;
    if (d->expression && needle__function_varies(d->operands[operand]))
        return needle__fail(err, NEEDLE_EINVAL, "%s is no column, and as a function it is not deterministic",
                            d->operands[operand]);
    return needle__key_path_resolve(root, d->operands[operand], &none.path, &none.members, err);
}

static needle_status refuse_nested(const needle__field *field, needle_error *err)
{
    needle__buf type = {0};
    needle__field_describe(field, &type);
    needle__error_set(err, NEEDLE_EINVAL,
                      "it gives %s, but must give scalars; name a field of a struct as \"a.b\"",
                      needle__buf_string(&type));
    needle__buf_release(&type);
    return NEEDLE_EINVAL;
}

/* Whether the values are JSON whose arrays and quotes are to be taken apart. A column that is named by
 * itself is indexed as it is stored. */
static bool is_opened(const recipe *r, const needle__field *type)
{
    return type->type == NEEDLE__JSON && (r->expr || r->operand > 0);
}

needle_status needle__key_source_check(needle__arena *arena, needle__key_source *source,
                                       const needle__field *root, needle_error *err)
{
    const needle__key_definition *d = source->definition;
    const needle__field *types[1 + NEEDLE__MAX_OPERANDS] = {0};
    bool any = false;
    for (size_t i = 0; i < d->operand_count; i++) {
        const needle__operand_path *operand = &source->operands[i];
        types[i] = operand->path.field && operand->members ? &needle__utf8_type : operand->path.field;
        any |= types[i] != NULL;
    }
    recipe r;
    source->type = &null_type;
    if (!any && !root && d->operand_count > 1)
        return NEEDLE_OK;
    NEEDLE__TRY(find_recipe(arena, d, types, &r, err));
    for (size_t i = 0; i < d->operand_count; i++) {
        if (!reads(&r, i))
            source->operands[i].path.field = NULL;
        else if (!types[i] && root)
            return refuse_missing(d, i, root, err);
    }
    if (r.expr && r.expr->root->type.type != NEEDLE__NULL && !r.expr->root->is_null)
        source->type = innermost(&r.expr->type);
    else if (!r.expr && types[r.operand])
        source->type = innermost(types[r.operand]);
    if (is_opened(&r, source->type))
        source->type = &needle__utf8_type;
    return needle__field_is_nested(source->type) ? refuse_nested(source->type, err) : NEEDLE_OK;
}

bool needle__key_source_is_column(const needle__key_source *source, const needle__field *root)
{
    const needle__operand_path *own = source->operands;
    const needle__field *field = root;
    for (size_t i = 0; own->path.field && i < own->path.depth; i++) {
        field = &field->children[own->path.steps[i]];
        if (field->type == NEEDLE__LIST)
            return false;
    }
    return own->path.field && !own->members;
}

needle_status needle__key_source_describe(needle__arena *arena, const needle__key_source *source,
                                          const needle__field *root, const char **name, needle__path *path,
                                          needle_error *err)
{
    const needle__operand_path *own = source->operands;
    if (!own->path.field) {
        needle__field *type = needle__arena_copy(arena, source->type, sizeof *type);
        if (!type)
            return needle__no_memory(err);
        *name = type->name = source->definition->name;
        *path = (needle__path){.field = type};
        return NEEDLE_OK;
    }
    *path = own->path;
    needle__key_path_enter_lists(path);
    needle__buf text = {0};
    needle__key_path_name(root, path, own->members, &text);
    *name = text.failed ? NULL : needle__arena_copy(arena, text.data, text.size);
    needle__buf_release(&text);
    return *name ? NEEDLE_OK : needle__no_memory(err);
}

/* Gives the new name of the column of an operand, or NULL if the name stays. */
static needle_status find_new_name(const needle__operand_path *operand, const needle__field *root,
                                   const needle__field *renamed, const char **out, needle_error *err)
{
    *out = NULL;
    if (!operand->path.field)
        return NEEDLE_OK;
    const needle__field *was = &root->children[operand->path.steps[0]];
    ptrdiff_t now = needle__field_pair(renamed, was, NEEDLE__BY_ID);
    if (now < 0)
        return needle__fail(err, NEEDLE_EINVAL, "it reads the column \"%s\"", was->name);
    if (strcmp(was->name, renamed->children[now].name) != 0)
        *out = renamed->children[now].name;
    return NEEDLE_OK;
}

static needle_status respell_mentions(needle__arena *arena, const needle__key_source *source,
                                      const needle__field *root, const needle__field *renamed,
                                      needle__buf *out, needle_error *err)
{
    const needle__key_definition *d = source->definition;
    const char *copied = d->text;
    for (mention m = before_mentions(d->text); next_mention(&m);) {
        const char *path = path_of(arena, &m), *name;
        if (!path)
            return needle__no_memory(err);
        NEEDLE__TRY(find_new_name(&source->operands[find_operand(d, path)], root, renamed, &name, err));
        if (!name)
            continue;
        needle__buf_append(out, copied, (size_t)(m.first.start - copied));
        needle__token_put_name(name, m.first.kind == NEEDLE__TOKEN_NAME, out);
        copied = m.first.end;
    }
    needle__buf_text(out, copied);
    return NEEDLE_OK;
}

needle_status needle__key_source_respell(const needle__key_source *source, const needle__field *root,
                                         const needle__field *renamed, needle__buf *out, needle_error *err)
{
    const needle__key_definition *d = source->definition;
    const char *name;
    NEEDLE__TRY(find_new_name(source->operands, root, renamed, &name, err));
    if (name) {
        size_t old_size = strlen(root->children[source->operands->path.steps[0]].name);
        needle__buf_printf(out, "%s%s", name, d->text + NEEDLE__MIN(old_size, strlen(d->text)));
    } else if (d->expression) {
        needle__arena arena = {0};
        needle_status st = respell_mentions(&arena, source, root, renamed, out, err);
        needle__arena_release(&arena);
        NEEDLE__TRY(st);
    } else {
        needle__buf_text(out, d->text);
    }
    needle__buf_text(out, d->sorted ? SORTED_SUFFIX : "");
    return needle__buf_status(out, err);
}

static needle_status run_expression(needle__element_room *room, const recipe *r, needle__elements *operands,
                                    size_t row_count, needle__elements *out, needle__expr_failure *failure,
                                    needle_error *err)
{
    needle__elements inputs[NEEDLE__MAX_OPERANDS];
    const needle__column *columns[NEEDLE__MAX_OPERANDS];
    size_t count = r->expr->input_count, length = row_count;
    for (size_t i = 0; i < count; i++) {
        inputs[i] = operands[r->expr->inputs[i] + 1];
        if (r->by_item)
            NEEDLE__TRY(needle__elements_unnest(room, &inputs[i], err));
    }
    NEEDLE__TRY(needle__elements_combine(room, inputs, count, row_count, err));
    *out = (needle__elements){0};
    for (size_t i = 0; i < count; i++) {
        if (inputs[i].values) {
            *out = inputs[i];
            length = inputs[i].values->length;
        }
    }
    const needle__column nulls = {.field = &null_type, .length = length, .null_count = length};
    for (size_t i = 0; i < count; i++)
        columns[i] = inputs[i].values ? inputs[i].values : &nulls;
    needle__column *values;
    NEEDLE__TRY(needle__element_room_column(room, &r->expr->type, &values, err));
    out->values = values;
    return needle__expr_check(r->expr, columns, length, values, failure, err);
}

/* Some writers give a column of nothing but nulls a type that it has in no other file. */
static bool drop_null_operands(const needle__key_definition *d, needle__elements *operands,
                               const needle__field **types)
{
    bool any_left = false;
    for (size_t i = 0; i < d->operand_count; i++) {
        if (types[i] && operands[i].values->null_count == operands[i].values->length) {
            types[i] = NULL;
            operands[i].values = NULL;
        }
        any_left |= types[i] != NULL;
    }
    return any_left;
}

needle_status needle__key_definition_eval(needle__element_room *room,
                                          const needle__key_definition *definition,
                                          needle__elements *operands, size_t row_count, needle__elements *out,
                                          needle__expr_failure *failure, needle_error *err)
{
    const needle__field *types[1 + NEEDLE__MAX_OPERANDS] = {0};
    for (size_t i = 0; i < definition->operand_count; i++)
        types[i] = operands[i].values ? operands[i].values->field : NULL;
    recipe r;
    *out = (needle__elements){0};
    needle_status st = find_recipe(&room->arena, definition, types, &r, err);
    if (st == NEEDLE_EINVAL) {
        bool any_left = drop_null_operands(definition, operands, types);
        st = find_recipe(&room->arena, definition, types, &r, err);
        if (st == NEEDLE_EINVAL && !any_left)
            return NEEDLE_OK;
    }
    NEEDLE__TRY(st);
    if (r.expr)
        NEEDLE__TRY(run_expression(room, &r, operands, row_count, out, failure, err));
    else
        *out = operands[r.operand];
    NEEDLE__TRY(needle__elements_unnest(room, out, err));
    if (out->values && out->values->null_count == out->values->length)
        *out = (needle__elements){0};
    if (!out->values)
        return NEEDLE_OK;
    if (needle__field_is_nested(out->values->field))
        return refuse_nested(out->values->field, err);
    return is_opened(&r, out->values->field) ? needle__elements_of_json(room, out, "", err) : NEEDLE_OK;
}

needle_status needle__key_source_eval(needle__element_room *room, const needle__key_source *source,
                                      const needle__column *const *columns, size_t row_count,
                                      needle__elements *out, needle_error *err)
{
    needle__elements operands[1 + NEEDLE__MAX_OPERANDS] = {0};
    for (size_t i = 0; i < source->definition->operand_count; i++) {
        const needle__operand_path *operand = &source->operands[i];
        if (!operand->path.field)
            continue;
        NEEDLE__TRY(needle__elements_at(room, columns[i], &operand->path, &operands[i], err));
        if (operand->members)
            NEEDLE__TRY(needle__elements_of_json(room, &operands[i], operand->members, err));
    }
    return needle__key_definition_eval(room, source->definition, operands, row_count, out, NULL, err);
}
