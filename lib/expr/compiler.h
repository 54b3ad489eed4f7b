/* The compiler, which builds the typed tree of an expression. The parser hands each construct to a
 * function here, which checks the construct's types by DuckDB's rules and adds the casts that those rules
 * imply. Each function returns NULL after a failure, and accepts NULL for any operand. */
#ifndef NEEDLE_EXPR_COMPILER_H
#define NEEDLE_EXPR_COMPILER_H

#include "expr/term.h"

typedef struct {
    needle__arena *arena;
    const needle__field *schema;
    bool lenient;
    needle__mention *mentions; /* the owner frees them */
    size_t mention_count, mention_capacity;
    needle_status status; /* of the first failure */
    needle_error *err;
} needle__compiler;

#define needle__refuse(b, code, ...)                                                                \
    ((void)((b)->status == NEEDLE_OK && ((b)->status = needle__fail((b)->err, code, __VA_ARGS__))), \
     (needle__term *)NULL)

extern const needle__field needle__bool_type, needle__int32_type, needle__int64_type, needle__float32_type,
    needle__float64_type, needle__utf8_type, needle__json_type, needle__timestamp_type;

static inline needle__field needle__decimal_type(int32_t precision, int32_t scale)
{
    return (needle__field){.type = NEEDLE__DECIMAL, .width = 16, .precision = precision, .scale = scale};
}

static inline bool needle__is_numeric(const needle__field *type)
{
    return type->type == NEEDLE__INT || type->type == NEEDLE__FLOAT || type->type == NEEDLE__DECIMAL;
}

static inline bool needle__is_instant(const needle__field *type)
{
    return type->type == NEEDLE__DATE || type->type == NEEDLE__TIMESTAMP;
}

/* parse.c */
needle__term *needle__compile_text(needle__compiler *b, const char *text);

/* types.c */
bool needle__type_is_known(const needle__field *type); /* the language has values of it */
void *needle__compile_alloc(needle__compiler *b, size_t count, size_t size);
needle__term *needle__compile_term(needle__compiler *b, needle__term_kind kind, const needle__field *type,
                                   needle__term *const *args, size_t count);
needle__term *needle__compile_apply(needle__compiler *b, needle__operation *apply, int variant,
                                    const needle__field *type, needle__term *const *args, size_t count);
needle__term *needle__compile_literal(needle__compiler *b, const needle__field *type, needle__value value);

/* Casts a node to the type `to`. A literal that the type cannot hold is refused, unless it is an `operand`
 * of arithmetic. */
needle__term *needle__compile_cast(needle__compiler *b, needle__term *node, const needle__field *to,
                                   bool operand);
needle__term *needle__compile_try_cast(needle__compiler *b, needle__term *node, const needle__field *to);

/* Casts an expression's result to its column's type. After TRY or TRY_CAST, that cast is tried too. */
needle__term *needle__compile_assignment(needle__compiler *b, needle__term *node, const needle__field *to);

/* Casts the nodes to the type that holds them all. `what` names the construct in an error message. */
bool needle__compile_common(needle__compiler *b, const char *what, bool comparing, needle__term **nodes,
                            size_t count);

/* These return the common type of two numbers, and the decimal type that holds an integer type. */
needle__field needle__common_number(const needle__term *left, const needle__term *right);
needle__field needle__as_decimal(const needle__field *type);

/* Fails with a message such as "`what` cannot take int32 and utf8", followed by `advice`. */
needle__term *needle__refuse_types(needle__compiler *b, const char *what, needle__term *const *args,
                                   size_t count, const char *advice);

/* operators.c. The symbol of integer division is 'd'. */
needle__term *needle__compile_arithmetic(needle__compiler *b, char symbol, needle__term *left,
                                         needle__term *right);
needle__term *needle__compile_sign(needle__compiler *b, char symbol, needle__term *node);
needle__term *needle__compile_join(needle__compiler *b, needle__term *left, needle__term *right);
needle__term *needle__compile_compare(needle__compiler *b, int outcomes, needle__term *left,
                                      needle__term *right);
needle__term *needle__compile_between(needle__compiler *b, needle__term *args[3]);
needle__term *needle__compile_not(needle__compiler *b, needle__term *node);

/* `args` are the text, the pattern, and NULL or the ESCAPE. */
needle__term *needle__compile_like(needle__compiler *b, bool any_case, needle__term *args[3]);

/* These build IS NULL, IS TRUE or IS FALSE, and IS DISTINCT FROM. */
needle__term *needle__compile_is_null(needle__compiler *b, needle__term *node);
needle__term *needle__compile_is_truth(needle__compiler *b, needle__term *node, bool truth);
needle__term *needle__compile_is_distinct(needle__compiler *b, needle__term *left, needle__term *right);

/* Builds an AND, OR, IN or CASE. It overwrites `args`. */
needle__term *needle__compile_list(needle__compiler *b, needle__term_kind kind, needle__term **args,
                                   size_t count);

/* functions.c. An unknown name is refused, and gives NULL. */
typedef struct needle__function needle__function;
/* Whether `name` is one of SQL's functions that are not deterministic. */
bool needle__function_varies(const char *name);
const needle__function *needle__function_find(needle__compiler *b, const char *name);
needle__term *needle__compile_call(needle__compiler *b, const needle__function *function, needle__term **args,
                                   size_t count);

/* Calls the function that an operator stands for. */
needle__term *needle__compile_named(needle__compiler *b, const char *name, needle__term **args, size_t count);

#endif
