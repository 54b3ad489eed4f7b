/* Handles rows whose value cannot be computed: decides which expressions can have such rows, and describes
 * the failure of a row. */
#include <stdio.h>

#include "base/memory.h"
#include "expr/term.h"

enum { SHOWN_BYTES = 60 };

static bool operation_fallible(const needle__term *node)
{
    const needle__term *first = node->args[0];
    if (node->apply == needle__op_cast)
        return !node->tried && node->type.type != NEEDLE__UTF8;
    if (node->apply == needle__op_json_extract) /* a json column holds only valid JSON */
        return first->kind != NEEDLE__TERM_COLUMN || first->type.type != NEEDLE__JSON;
    return node->apply == needle__op_exact || node->apply == needle__op_negate ||
           node->apply == needle__op_date_trunc || node->apply == needle__op_substr;
}

bool needle__term_fallible(const needle__term *node)
{
    if (node->kind == NEEDLE__TERM_TRY)
        return false;
    for (size_t i = 0; i < node->arg_count; i++) {
        if (needle__term_fallible(node->args[i]))
            return true;
    }
    return node->kind == NEEDLE__TERM_APPLY && operation_fallible(node);
}

static void spell_argument(const needle__term *node, const needle__value *args, size_t i, needle__buf *out)
{
    const needle__field *type = &node->args[i]->type;
    const char *quote = type->type == NEEDLE__UTF8 ? "'" : "";
    needle__value value = args[i];
    bool cut = needle__field_is_bytes(type) && value.bytes.left > SHOWN_BYTES;
    if (cut)
        value.bytes.left = SHOWN_BYTES;
    needle__buf_text(out, quote);
    if (needle__field_is_text(type))
        needle__buf_append(out, value.bytes.next, value.bytes.left);
    else
        needle__value_spell(type, &value, out);
    needle__buf_printf(out, "%s%s", cut ? "..." : "", quote);
}

static void describe_operation(const needle__term *node, const needle__value *args, needle__buf *out)
{
    if (node->apply == needle__op_substr) {
        needle__buf_text(out, "a position or length for substr is out of range");
        return;
    }
    if (node->apply == needle__op_negate)
        needle__buf_text(out, "negating ");
    spell_argument(node, args, 0, out);
    if (node->apply == needle__op_json_extract) {
        needle__buf_text(out, " is not valid JSON");
        return;
    }
    if (node->apply == needle__op_exact) {
        needle__buf_printf(out, " %s ", node->variant == 'd' ? "//" : (char[]){(char)node->variant, '\0'});
        spell_argument(node, args, 1, out);
    }
    needle__buf_text(out, node->apply == needle__op_cast ? " cannot be cast to " : " overflows ");
    needle__field_describe(&node->type, out);
}

void needle__failure_describe(const needle__term *node, const needle__value *args, needle__expr_failure *out)
{
    needle__buf text = {0};
    if (args)
        describe_operation(node, args, &text);
    else
        needle__buf_text(&text, "its text grows too long, or is not strict JSON");
    (void)snprintf(out->why, sizeof out->why, "%s", needle__buf_string(&text));
    needle__buf_release(&text);
}

void needle__expr_warn(const needle__expr_failure *failure, const char *name, const needle__control *control)
{
    if (failure->found)
        needle__control_log(control, NEEDLE_LOG_WARNING,
                            "\"%s\" is null where its expression fails for a stored row; if that is "
                            "meant, declare it with TRY",
                            name);
}
