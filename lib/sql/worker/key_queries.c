#include "sql/worker/key_queries.h"

#include "base/memory.h"
#include "sql/worker/cut.h"
#include "sql/worker/tokens.h"

enum { DEEPEST = 1000 }; /* as in DuckDB */

#define QUERY_WORDS NEEDLE__NAMES("select", "from", "with", "values")

/* One open bracket, or the statement itself. */
typedef struct {
    const char *start;
    bool calls_lookup, gives_keys, defines_cte;
    bool has_with;
} level;

typedef struct {
    const char *start, *end; /* with its brackets; NULL: there is none */
    const char *ctes_end;    /* of the statement's own WITH clause, as far as it precedes the subquery */
    bool under_inner_with;
} place;

static level open_level(needle__token bracket, needle__token before, const level *outer)
{
    return (level){.start = bracket.start,
                   .calls_lookup = needle__token_is_among(before, NEEDLE__NAMES("lookup")),
                   .gives_keys = outer->calls_lookup && *before.start == ',' &&
                                 needle__token_is_among(needle__token_at(bracket.end), QUERY_WORDS),
                   .defines_cte = needle__token_is_among(before, NEEDLE__NAMES("as", "materialized"))};
}

static place find_subquery(const char *sql)
{
    level levels[DEEPEST];
    size_t depth = 0;
    place found = {.ctes_end = sql};
    needle__token before = needle__token_at(sql);
    bool in_with_clause = needle__token_is_among(before, NEEDLE__NAMES("with"));
    levels[0] = (level){0};
    NEEDLE__EACH_TOKEN(token, sql)
    {
        if (*token.start == '(' && depth + 1 < DEEPEST) {
            levels[depth + 1] = open_level(token, before, &levels[depth]);
            depth++;
        } else if (*token.start == ')' && depth > 0) {
            const level *closed = &levels[depth--];
            if (closed->gives_keys && *needle__token_at(token.end).start == ')') {
                found.start = closed->start;
                found.end = token.end;
                break;
            }
            if (depth == 0 && in_with_clause && closed->defines_cte)
                found.ctes_end = token.end;
        } else if (*token.start != '"' && needle__token_is_among(token, QUERY_WORDS)) {
            bool is_with = needle__token_is_among(token, NEEDLE__NAMES("with"));
            levels[depth].has_with |=
                is_with && (*before.start == '(' || *before.start == ';' ||
                            needle__token_is_among(before, NEEDLE__NAMES("desc*", "summarize")));
            in_with_clause &= depth > 0 || is_with;
        }
        before = token;
    }
    for (size_t i = 0; i <= depth; i++)
        found.under_inner_with |= levels[i].has_with;
    return found;
}

needle_status needle__duck_cut_key_query(needle__arena *arena, needle__duck_statement *statement,
                                         const char *variable, needle__duck_statement *keys,
                                         needle_error *err)
{
    *keys = (needle__duck_statement){0};
    if (!find_subquery(statement->sql).start)
        return NEEDLE_OK;
    needle__duck_statement whole = *statement;
    NEEDLE__TRY(needle__duck_cut_name_params(arena, &whole, err));
    place at = find_subquery(whole.sql);
    if (!at.start || at.under_inner_with)
        return needle__fail(err, NEEDLE_EINVAL,
                            "a subquery of lookup() cannot stand under an inner WITH: move that to the start "
                            "of the statement");
    needle__buf text = {0};
    needle__buf_append(&text, whole.sql, (size_t)(at.ctes_end - whole.sql));
    needle__buf_printf(&text, " SELECT list(COLUMNS(*)) FROM %.*s", (int)(at.end - at.start), at.start);
    NEEDLE__TRY(needle__duck_cut_part(arena, &whole, &text, keys, err));
    needle__buf_printf(&text, "%.*sgetvariable('%s')%s", (int)(at.start - whole.sql), whole.sql, variable,
                       at.end);
    return needle__duck_cut_part(arena, &whole, &text, statement, err);
}
