/* Rewrites the text of an expression after the columns that it reads were renamed. */
#include "expr/lex.h"
#include "expr/term.h"

needle_status needle__expr_respell(const needle__expr *expr, const needle__field *schema, needle__buf *out,
                                   needle_error *err)
{
    size_t copied = 0;
    for (size_t i = 0; i < expr->mention_count; i++) {
        const needle__mention *mention = &expr->mentions[i];
        const needle__field *was = &expr->schema->children[mention->node->column];
        ptrdiff_t now = needle__field_pair(schema, was, NEEDLE__BY_ID);
        if (now < 0)
            return needle__fail(err, NEEDLE_EINVAL, "its expression reads the column \"%s\"", was->name);
        if (mention->exact && strcmp(was->name, schema->children[now].name) == 0)
            continue;
        needle__buf_append(out, expr->text + copied, mention->start - copied);
        /* Quotes may be all that parts it from a word beside it. */
        needle__token_put_name(schema->children[now].name, expr->text[mention->start] == '"', out);
        copied = mention->end;
    }
    needle__buf_text(out, expr->text + copied);
    return needle__buf_status(out, err);
}
