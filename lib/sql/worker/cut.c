#include "sql/worker/cut.h"

#include "base/memory.h"
#include "sql/worker/tokens.h"

static needle_status keep_text(needle__arena *arena, needle__buf *text, const char **out, needle_error *err)
{
    *out = text->failed ? NULL : needle__arena_copy(arena, text->data, text->size);
    needle__buf_release(text);
    return *out ? NEEDLE_OK : needle__no_memory(err);
}

needle_status needle__duck_cut_name_params(needle__arena *arena, needle__duck_statement *statement,
                                           needle_error *err)
{
    size_t count = statement->param_count, highest = 0;
    if (count > 0 && statement->params->name)
        return NEEDLE_OK;
    needle__sql_param *named = needle__arena_alloc(arena, count, sizeof *named);
    needle__buf text = {0};
    const char *copied = statement->sql;
    if (!named)
        return needle__no_memory(err);
    NEEDLE__EACH_TOKEN(token, statement->sql)
    {
        if (token.kind != NEEDLE__TOKEN_PARAMETER)
            continue;
        const needle__sql_param *param = needle__duck_param(statement, token, &highest);
        if (!param) {
            needle__buf_release(&text);
            return needle__fail(err, NEEDLE_EINVAL, "the statement has a parameter that was not given");
        }
        size_t number = (size_t)(param - statement->params);
        needle__buf_append(&text, copied, (size_t)(token.start - copied));
        needle__buf_text(&text, "$\"");
        size_t name_at = text.size;
        needle__buf_printf(&text, "%zu", number + 1);
        if (!text.failed)
            named[number] = (needle__sql_param){
                needle__arena_copy(arena, text.data + name_at, text.size - name_at), param->value};
        needle__buf_text(&text, "\" ");
        copied = token.end;
    }
    needle__buf_text(&text, copied);
    NEEDLE__TRY(keep_text(arena, &text, &statement->sql, err));
    statement->params = named;
    for (size_t i = 0; i < count; i++) {
        if (!named[i].name)
            return needle__fail(err, NEEDLE_EINVAL, "the statement does not use parameter %zu", i + 1);
    }
    return NEEDLE_OK;
}

needle_status needle__duck_cut_part(needle__arena *arena, const needle__duck_statement *whole,
                                    needle__buf *text, needle__duck_statement *out, needle_error *err)
{
    NEEDLE__TRY(keep_text(arena, text, &out->sql, err));
    needle__sql_param *params = needle__arena_alloc(arena, whole->param_count, sizeof *params);
    bool *taken = needle__arena_alloc(arena, whole->param_count, sizeof *taken);
    if (!params || !taken)
        return needle__no_memory(err);
    out->params = params;
    out->param_count = 0;
    NEEDLE__EACH_TOKEN(token, out->sql)
    {
        const needle__sql_param *param =
            token.kind == NEEDLE__TOKEN_PARAMETER ? needle__duck_param(whole, token, &(size_t){0}) : NULL;
        if (param && !taken[param - whole->params]) {
            taken[param - whole->params] = true;
            params[out->param_count++] = *param;
        }
    }
    return NEEDLE_OK;
}
