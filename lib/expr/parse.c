/* Parses an expression by recursive descent, with PostgreSQL's precedence. From the loosest to the
 * tightest, the operators are: OR, AND, NOT, IS, comparison, BETWEEN, IN and LIKE, || -> and ->>, + and -, *
 * / // and %, a sign, and ::. */
#include "base/memory.h"
#include "expr/compiler.h"
#include "expr/lex.h"

typedef struct {
    needle__compiler *b;
    const char *text;
    needle__expr_token token; /* the next */
    size_t depth;
} parser;

typedef struct {
    needle__term **items;
    size_t count, capacity;
} node_list;

static needle__term *parse_or(parser *p);

static void advance(parser *p)
{
    p->token = needle__token_at(p->token.end);
}

static bool accept(parser *p, const char *spelling)
{
    bool found = p->b->status == NEEDLE_OK && needle__token_is(&p->token, spelling);
    if (found)
        advance(p);
    return found;
}

static needle__term *unexpected(parser *p, const char *wanted)
{
    const needle__expr_token *token = &p->token;
    if (token->kind == NEEDLE__TOKEN_END)
        return needle__refuse(p->b, NEEDLE_EINVAL, "expected %s, but the expression ends", wanted);
    if (token->kind == NEEDLE__TOKEN_UNCLOSED)
        return needle__refuse(p->b, NEEDLE_EINVAL, "the quote of %.40s is never closed", token->start);
    return needle__refuse(p->b, NEEDLE_EINVAL, "expected %s at byte %td, not \"%.*s\"", wanted,
                          token->start - p->text + 1, (int)NEEDLE__MIN(token->end - token->start, 40),
                          token->start);
}

static bool expect(parser *p, const char *spelling)
{
    return accept(p, spelling) || unexpected(p, spelling);
}

static char *take_text(parser *p)
{
    char *text = needle__token_text(p->b->arena, &p->token);
    if (!text)
        (void)needle__refuse(p->b, NEEDLE_ENOMEM, "out of memory");
    advance(p);
    return text;
}

static void push(parser *p, node_list *list, needle__term *node)
{
    if (needle__grow(&list->items, &list->capacity, list->count + 1, sizeof(needle__term *)))
        list->items[list->count++] = node;
    else
        (void)needle__refuse(p->b, NEEDLE_ENOMEM, "out of memory");
}

static needle__term *finish(parser *p, needle__term_kind kind, node_list *list)
{
    needle__term *node =
        p->b->status == NEEDLE_OK ? needle__compile_list(p->b, kind, list->items, list->count) : NULL;
    free(list->items);
    return node;
}

static void parse_items(parser *p, node_list *list)
{
    do
        push(p, list, parse_or(p));
    while (accept(p, ","));
    expect(p, ")");
}

static needle__term *nested(parser *p, needle__term *(*parse)(parser *))
{
    if (p->depth == NEEDLE__EXPR_MAX_DEPTH)
        return needle__refuse(p->b, NEEDLE_ELIMIT, "the expression nests deeper than the limit of %d levels",
                              NEEDLE__EXPR_MAX_DEPTH);
    p->depth++;
    needle__term *node = parse(p);
    p->depth--;
    return node;
}

static int32_t small_number(parser *p)
{
    char *end;
    long number = strtol(p->token.start, &end, 10);
    bool valid =
        p->token.kind == NEEDLE__TOKEN_NUMBER && end == p->token.end && number <= NEEDLE__EXPR_DIGITS;
    advance(p);
    return valid ? (int32_t)number : -1;
}

static bool parse_digits(parser *p, needle__field *type)
{
    type->precision = small_number(p);
    type->scale = accept(p, ",") ? small_number(p) : 0;
    if (type->precision < 1 || type->scale < 0 || type->scale > type->precision)
        return needle__refuse(p->b, NEEDLE_EINVAL, "decimal(p,s) needs p from 1 to %d, and s from 0 to p",
                              NEEDLE__EXPR_DIGITS);
    return expect(p, ")");
}

/* DuckDB's names, and those of managed columns. */
static const needle__field *named_type(const needle__expr_token *token)
{
    static const struct {
        const char *names[6];
        needle__field type;
    } types[] = {
        {{"boolean", "bool"}, {.type = NEEDLE__BOOL}},
        {{"tinyint", "int1"}, {.type = NEEDLE__INT, .width = 1}},
        {{"smallint", "int2", "int16"}, {.type = NEEDLE__INT, .width = 2}},
        {{"integer", "int", "int4", "int32"}, {.type = NEEDLE__INT, .width = 4}},
        {{"bigint", "int8", "int64", "long"}, {.type = NEEDLE__INT, .width = 8}},
        {{"float", "real", "float4", "float32"}, {.type = NEEDLE__FLOAT, .width = 4}},
        {{"double", "float8", "float64"}, {.type = NEEDLE__FLOAT, .width = 8}},
        {{"decimal", "numeric"}, {.type = NEEDLE__DECIMAL, .width = 16, .precision = 18, .scale = 3}},
        {{"varchar", "text", "string", "utf8"}, {.type = NEEDLE__UTF8}},
        {{"json"}, {.type = NEEDLE__JSON}},
        {{"blob", "bytea", "binary"}, {.type = NEEDLE__BINARY}},
        {{"uuid"}, {.type = NEEDLE__UUID, .width = 16}},
        {{"date"}, {.type = NEEDLE__DATE, .width = 4}},
        {{"timestamp", "datetime", "timestamp_us"}, {.type = NEEDLE__TIMESTAMP, .width = 8, .scale = 6}},
        {{"timestamp_ms"}, {.type = NEEDLE__TIMESTAMP, .width = 8, .scale = 3}},
        {{"timestamptz"}, {.type = NEEDLE__TIMESTAMP, .width = 8, .scale = 6, .utc = true}},
    };
    for (size_t i = 0; i < NEEDLE__COUNT(types); i++) {
        for (const char *const *name = types[i].names; *name; name++) {
            if (needle__token_is(token, *name))
                return &types[i].type;
        }
    }
    return NULL;
}

static bool parse_type(parser *p, needle__field *type)
{
    const needle__field *named = named_type(&p->token);
    if (!named)
        return unexpected(p, "a type, such as BIGINT, DOUBLE, VARCHAR or TIMESTAMPTZ,");
    *type = *named;
    advance(p);
    if (type->type == NEEDLE__FLOAT && type->width == 8)
        accept(p, "precision");
    if (type->type == NEEDLE__TIMESTAMP && accept(p, "with"))
        return type->utc = expect(p, "TIME") && expect(p, "ZONE");
    return type->type != NEEDLE__DECIMAL || !accept(p, "(") || parse_digits(p, type);
}

static needle__term *parse_cast(parser *p, bool tried)
{
    needle__field type;
    needle__term *node = expect(p, "(") ? parse_or(p) : NULL;
    if (!expect(p, "AS") || !parse_type(p, &type) || !expect(p, ")"))
        return NULL;
    return tried ? needle__compile_try_cast(p->b, node, &type)
                 : needle__compile_cast(p->b, node, &type, false);
}

static needle__term *null_literal(parser *p)
{
    return needle__compile_literal(p->b, &(needle__field){.type = NEEDLE__NULL}, (needle__value){0});
}

static needle__term *parse_case(parser *p)
{
    node_list list = {0};
    needle__term *subject = needle__token_is(&p->token, "when") ? NULL : parse_or(p);
    for (bool more = expect(p, "WHEN"); more; more = accept(p, "when")) {
        needle__term *test = parse_or(p);
        push(p, &list, subject ? needle__compile_compare(p->b, NEEDLE__EQUAL, subject, test) : test);
        push(p, &list, expect(p, "THEN") ? parse_or(p) : NULL);
    }
    push(p, &list, accept(p, "else") ? parse_or(p) : null_literal(p));
    expect(p, "END");
    return finish(p, NEEDLE__TERM_CASE, &list);
}

static needle__term *parse_number(parser *p)
{
    needle__value value = {
        .bytes = {(const uint8_t *)p->token.start, (size_t)(p->token.end - p->token.start)}};
    int32_t digits = 0, scale = 0;
    bool point = false, exponent = false;
    for (const char *c = p->token.start; c < p->token.end; c++) {
        point |= *c == '.';
        exponent |= *c == 'e' || *c == 'E';
        digits += *c >= '0' && *c <= '9';
        scale += point && *c >= '0' && *c <= '9';
    }
    advance(p);
    needle__field type =
        exponent || digits > NEEDLE__EXPR_DIGITS ? needle__float64_type : needle__decimal_type(digits, scale);
    needle__scratch scratch = {0};
    bool read = needle__value_read(&type, &value, &scratch);
    needle__scratch_release(&scratch);
    if (!read)
        return needle__refuse(p->b, NEEDLE_ENOMEM, "out of memory");
    if (type.type == NEEDLE__DECIMAL && !point && value.exact <= INT64_MAX)
        type = value.exact <= INT32_MAX ? needle__int32_type : needle__int64_type;
    return needle__compile_literal(p->b, &type, value);
}

static needle__term *parse_string(parser *p)
{
    const char *text = take_text(p);
    return text ? needle__compile_literal(p->b, &needle__utf8_type,
                                          (needle__value){.bytes = {(const uint8_t *)text, strlen(text)}})
                : NULL;
}

static needle__term *parse_call(parser *p)
{
    const char *name = take_text(p);
    const needle__function *function = name ? needle__function_find(p->b, name) : NULL;
    node_list list = {0};
    if (function && expect(p, "(") && !accept(p, ")"))
        parse_items(p, &list);
    needle__term *node =
        p->b->status == NEEDLE_OK ? needle__compile_call(p->b, function, list.items, list.count) : NULL;
    free(list.items);
    return node;
}

/* IS NULL takes a column of any type, also one whose values the language cannot hold. */
static needle__field type_of_column(const parser *p, const needle__field *column)
{
    needle__expr_token test = needle__token_at(p->token.end);
    if (needle__token_is(&test, "not"))
        test = needle__token_at(test.end);
    bool tested = needle__token_is(&p->token, "is") && needle__token_is(&test, "null");
    needle__field type = needle__operand_type(column);
    if (tested && !needle__type_is_known(&type))
        type = (needle__field){.type = NEEDLE__STRUCT};
    type.name = column->name;
    return type;
}

/* A column, or with `parent` a field of that struct. Its name may be in another case, if only one fits. */
static needle__term *resolve(parser *p, const char *name, needle__term *parent)
{
    const needle__field *within = parent ? &parent->type : p->b->schema;
    ptrdiff_t found = needle__field_find(within, name);
    for (size_t i = 0, exact = found >= 0; !exact && i < within->child_count; i++) {
        if (!needle__same_word((needle__bytes){(const uint8_t *)name, strlen(name)},
                               within->children[i].name))
            continue;
        if (found >= 0)
            return needle__refuse(p->b, NEEDLE_EINVAL,
                                  "\"%s\" may be either of two columns that differ in case", name);
        found = (ptrdiff_t)i;
    }
    if (found < 0 && !parent && needle__function_varies(name))
        return needle__refuse(p->b, NEEDLE_EINVAL,
                              "%s is no column, and as a function it is not deterministic", name);
    if (found < 0) {
        p->b->status = needle__field_missing(within, name, p->b->err);
        return NULL;
    }
    needle__field type = type_of_column(p, &within->children[found]);
    needle__term *node = needle__compile_term(p->b, NEEDLE__TERM_COLUMN, &type, &parent, parent != NULL);
    if (node)
        node->column = (size_t)found;
    return node;
}

static bool at_name(const parser *p)
{
    return p->token.kind == NEEDLE__TOKEN_WORD || p->token.kind == NEEDLE__TOKEN_NAME;
}

static const needle__field *stored_type(const needle__compiler *b, const needle__term *column)
{
    const needle__field *within = column->arg_count > 0 ? &column->args[0]->type : b->schema;
    return &within->children[column->column];
}

static needle__term *parse_column(parser *p)
{
    needle__compiler *b = p->b;
    needle__mention mention = {.start = (size_t)(p->token.start - p->text),
                               .end = (size_t)(p->token.end - p->text)};
    const char *name = take_text(p);
    needle__term *node = mention.node = name ? resolve(p, name, NULL) : NULL;
    if (!node || !NEEDLE__GROW(b->mentions, b->mention_capacity, b->mention_count + 1))
        return needle__refuse(b, NEEDLE_ENOMEM, "out of memory");
    mention.exact = strcmp(name, node->type.name) == 0;
    b->mentions[b->mention_count++] = mention;
    while (node && node->type.type == NEEDLE__STRUCT && accept(p, ".")) {
        if (!at_name(p))
            return unexpected(p, "the name of a field");
        name = take_text(p);
        node = name ? resolve(p, name, node) : NULL;
    }
    if (!node || needle__field_is_nested(&node->type) ||
        needle__field_same(stored_type(b, node), &node->type, NEEDLE__BY_NAME))
        return node;
    /* An expression that is only a column is copied as it is stored. */
    return needle__compile_apply(b, needle__op_same, 0, &node->type, &node, 1);
}

static needle__term *parse_word(parser *p)
{
    needle__expr_token after = needle__token_at(p->token.end);
    needle__field type;
    if (!at_name(p) || needle__token_is_reserved(&p->token))
        return unexpected(p, "a value");
    if (needle__token_is(&after, "("))
        return parse_call(p);
    if (after.kind == NEEDLE__TOKEN_STRING && named_type(&p->token))
        return parse_type(p, &type) ? needle__compile_cast(p->b, parse_string(p), &type, false) : NULL;
    return parse_column(p);
}

static needle__term *parse_primary(parser *p)
{
    if (p->b->status != NEEDLE_OK)
        return NULL;
    if (p->token.kind == NEEDLE__TOKEN_NUMBER)
        return parse_number(p);
    if (p->token.kind == NEEDLE__TOKEN_STRING)
        return parse_string(p);
    if (accept(p, "(")) {
        needle__term *node = parse_or(p);
        return expect(p, ")") ? node : NULL;
    }
    if (accept(p, "null"))
        return null_literal(p);
    bool truth = accept(p, "true");
    if (truth || accept(p, "false"))
        return needle__compile_literal(p->b, &needle__bool_type, (needle__value){.exact = truth});
    if (accept(p, "case"))
        return parse_case(p);
    bool tried = accept(p, "try_cast");
    return tried || accept(p, "cast") ? parse_cast(p, tried) : parse_word(p);
}

static needle__term *parse_signed(parser *p)
{
    char symbol = *p->token.start;
    if (accept(p, "-") || accept(p, "+"))
        return needle__compile_sign(p->b, symbol, nested(p, parse_signed));
    needle__term *node = parse_primary(p);
    for (needle__field type; accept(p, "::");)
        node = parse_type(p, &type) ? needle__compile_cast(p->b, node, &type, false) : NULL;
    return node;
}

static needle__term *parse_product(parser *p)
{
    for (needle__term *node = parse_signed(p);;) {
        char symbol = *p->token.start;
        if (accept(p, "//"))
            symbol = 'd';
        else if (!accept(p, "*") && !accept(p, "/") && !accept(p, "%"))
            return node;
        node = needle__compile_arithmetic(p->b, symbol, node, parse_signed(p));
    }
}

static needle__term *parse_sum(parser *p)
{
    for (needle__term *node = parse_product(p);;) {
        char symbol = *p->token.start;
        if (!accept(p, "+") && !accept(p, "-"))
            return node;
        node = needle__compile_arithmetic(p->b, symbol, node, parse_product(p));
    }
}

static needle__term *parse_join(parser *p)
{
    for (needle__term *node = parse_sum(p);;) {
        if (accept(p, "||"))
            node = needle__compile_join(p->b, node, parse_sum(p));
        else if (accept(p, "->"))
            node = needle__compile_named(p->b, "json_extract", (needle__term *[]){node, parse_sum(p)}, 2);
        else if (accept(p, "->>"))
            node =
                needle__compile_named(p->b, "json_extract_string", (needle__term *[]){node, parse_sum(p)}, 2);
        else
            return node;
    }
}

static needle__term *parse_range(parser *p)
{
    needle__term *node = parse_join(p);
    bool negated = accept(p, "not"), any_case = accept(p, "ilike");
    if (any_case || accept(p, "like")) {
        needle__term *args[3] = {node, parse_join(p)};
        args[2] = accept(p, "escape") ? parse_join(p) : NULL;
        node = needle__compile_like(p->b, any_case, args);
    } else if (accept(p, "between")) {
        needle__term *args[3] = {node, parse_join(p)};
        args[2] = expect(p, "AND") ? parse_join(p) : NULL;
        node = needle__compile_between(p->b, args);
    } else if (accept(p, "in")) {
        node_list list = {0};
        push(p, &list, node);
        if (expect(p, "("))
            parse_items(p, &list);
        node = finish(p, NEEDLE__TERM_IN, &list);
    } else if (negated) {
        return unexpected(p, "BETWEEN, IN or LIKE");
    }
    return negated ? needle__compile_not(p->b, node) : node;
}

static needle__term *parse_comparison(parser *p)
{
    static const struct {
        const char *symbol;
        int outcomes;
    } comparisons[] = {
        {"=", NEEDLE__EQUAL},   {"<>", NEEDLE__LESS | NEEDLE__GREATER},
        {"==", NEEDLE__EQUAL},  {"!=", NEEDLE__LESS | NEEDLE__GREATER},
        {"<", NEEDLE__LESS},    {"<=", NEEDLE__LESS | NEEDLE__EQUAL},
        {">", NEEDLE__GREATER}, {">=", NEEDLE__GREATER | NEEDLE__EQUAL},
    };
    needle__term *node = parse_range(p);
    for (size_t i = 0; i < NEEDLE__COUNT(comparisons); i++) {
        if (accept(p, comparisons[i].symbol))
            return needle__compile_compare(p->b, comparisons[i].outcomes, node, parse_range(p));
    }
    return node;
}

/* What follows IS or IS NOT. */
static needle__term *parse_test(parser *p, needle__term *node)
{
    bool truth = accept(p, "true");
    if (truth || accept(p, "false"))
        return needle__compile_is_truth(p->b, node, truth);
    if (accept(p, "distinct"))
        return expect(p, "FROM") ? needle__compile_is_distinct(p->b, node, parse_comparison(p)) : NULL;
    return expect(p, "NULL") ? needle__compile_is_null(p->b, node) : NULL;
}

static needle__term *parse_not(parser *p)
{
    if (accept(p, "not"))
        return needle__compile_not(p->b, nested(p, parse_not));
    needle__term *node = parse_comparison(p);
    while (accept(p, "is")) {
        bool negated = accept(p, "not");
        node = parse_test(p, node);
        node = negated ? needle__compile_not(p->b, node) : node;
    }
    return node;
}

static needle__term *parse_chain(parser *p, const char *word, needle__term_kind kind,
                                 needle__term *(*parse)(parser *))
{
    needle__term *first = parse(p);
    if (!needle__token_is(&p->token, word))
        return first;
    node_list list = {0};
    for (push(p, &list, first); accept(p, word);)
        push(p, &list, parse(p));
    return finish(p, kind, &list);
}

static needle__term *parse_and(parser *p)
{
    return parse_chain(p, "and", NEEDLE__TERM_AND, parse_not);
}

static needle__term *parse_alternatives(parser *p)
{
    return parse_chain(p, "or", NEEDLE__TERM_OR, parse_and);
}

static needle__term *parse_or(parser *p)
{
    return nested(p, parse_alternatives);
}

needle__term *needle__compile_text(needle__compiler *b, const char *text)
{
    parser p = {.b = b, .text = text, .token = needle__token_at(text)};
    needle__term *node = parse_or(&p);
    return p.token.kind == NEEDLE__TOKEN_END ? node : unexpected(&p, "an operator");
}
