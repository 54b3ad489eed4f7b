/* Compiles the text of an expression: checks its limits, calls the parser, and lists the columns that it
 * reads. */
#include "base/memory.h"
#include "base/utf8.h"
#include "expr/compiler.h"
#include "expr/lex.h"

static needle__field storable(needle__field type)
{
    if (type.type == NEEDLE__NULL || (type.type == NEEDLE__INT && type.width < 4))
        return needle__int32_type;
    type.utc = type.type == NEEDLE__TIMESTAMP;
    if (type.utc)
        type.scale = NEEDLE__MIN(type.scale, 6);
    return type;
}

/* Numbers the columns that are mentioned, in the schema's order. */
static void list_inputs(needle__compiler *b, needle__expr *expr)
{
    size_t *inputs = needle__compile_alloc(b, b->mention_count + 1, sizeof *inputs);
    needle__mention *mentions = needle__compile_alloc(b, b->mention_count + 1, sizeof *mentions);
    if (!inputs || !mentions)
        return;
    for (size_t from = 0;; from = inputs[expr->input_count++] + 1) {
        size_t least = SIZE_MAX;
        for (size_t i = 0; i < b->mention_count; i++) {
            needle__term *node = b->mentions[i].node;
            if (node->column >= from) {
                node->input = expr->input_count;
                least = NEEDLE__MIN(least, node->column);
            }
        }
        if (least == SIZE_MAX)
            break;
        inputs[expr->input_count] = least;
    }
    for (size_t i = 0; i < b->mention_count; i++)
        mentions[i] = b->mentions[i];
    expr->inputs = inputs;
    expr->mentions = mentions;
    expr->mention_count = b->mention_count;
}

needle_status needle__expr_compile(needle__arena *arena, const char *text, const needle__field *schema,
                                   const needle__field *as, const needle__expr **out, needle_error *err)
{
    return needle__expr_load(arena, text, schema, as, false, out, err);
}

needle_status needle__expr_load(needle__arena *arena, const char *text, const needle__field *schema,
                                const needle__field *as, bool lenient, const needle__expr **out,
                                needle_error *err)
{
    size_t size = strlen(text);
    *out = NULL;
    if (size > NEEDLE__EXPR_MAX_BYTES)
        return needle__fail(err, NEEDLE_ELIMIT, "the expression is longer than the limit of %d bytes",
                            NEEDLE__EXPR_MAX_BYTES);
    if (!needle__utf8_valid(text, size))
        return needle__fail(err, NEEDLE_EINVAL, "the expression is not UTF-8");
    needle__expr *expr = needle__arena_alloc(arena, 1, sizeof *expr);
    if (!expr || !(expr->text = needle__arena_copy(arena, text, size)))
        return needle__no_memory(err);
    needle__compiler b = {.arena = arena, .schema = schema, .lenient = lenient, .err = err};
    needle__term *root = needle__compile_text(&b, expr->text);
    if (b.status == NEEDLE_OK) {
        expr->type = as ? *as : storable(root->type);
        expr->type.name = "";
        expr->type.nullable = true;
        expr->type.has_id = false;
        expr->schema = schema;
        expr->root = needle__compile_assignment(&b, root, &expr->type);
        expr->lenient = lenient;
        expr->fallible = !lenient && expr->root && needle__term_fallible(expr->root);
        list_inputs(&b, expr);
    }
    free(b.mentions);
    *out = b.status == NEEDLE_OK ? expr : NULL;
    return b.status;
}

ptrdiff_t needle__expr_column(const needle__expr *expr)
{
    const needle__term *root = expr->root;
    return root->kind == NEEDLE__TERM_COLUMN && root->arg_count == 0 ? (ptrdiff_t)root->column : -1;
}
