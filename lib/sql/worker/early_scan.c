#include "sql/worker/early_scan.h"

#include "base/memory.h"
#include "sql/worker/scan.h"
#include "sql/worker/tables.h"
#include "sql/worker/tokens.h"

/* Whether the token may bring in another table, stand for columns that are not named, or leave no row to
 * read. */
static bool spoils_guess(needle__token before, needle__token token)
{
    if (*token.start == '*')
        return *before.start != '(';
    if (*token.start == '0')
        return needle__token_is_among(before, NEEDLE__NAMES("limit"));
    if (*before.start == '(' && needle__token_is_among(token, NEEDLE__NAMES("desc")))
        return true;
    return needle__token_is_among(token, NEEDLE__NAMES("select", "table", "columns", "pivot*", "unpivot",
                                                       "describe", "summarize", "show", "false"));
}

/* The name after the only FROM, if nothing else is in that clause; otherwise a token of no size. */
static needle__token only_table(const char *sql)
{
    needle__token before = needle__token_at(sql), name = {0};
    if (!needle__token_is_among(before, NEEDLE__NAMES("select")))
        return name;
    NEEDLE__EACH_TOKEN(token, before.end)
    {
        bool follows_from = needle__token_is_among(before, NEEDLE__NAMES("from"));
        if (spoils_guess(before, token) || (follows_from && name.start))
            return (needle__token){0};
        if (follows_from)
            name = token;
        before = token;
    }
    if (name.kind != NEEDLE__TOKEN_NAME || *name.start == '"')
        return (needle__token){0};
    needle__token next = needle__token_at(name.end);
    bool ends_clause = next.kind == NEEDLE__TOKEN_END || *next.start == ';' ||
                       needle__token_is_among(next, NEEDLE__NAMES("where", "group", "order", "limit"));
    return ends_clause ? name : (needle__token){0};
}

/* Sets an item of `named` for each column that the statement names. False if a condition might prune. */
static bool guess_columns(const char *sql, const needle__duck_table *table, bool *named)
{
    bool has_condition = needle__statement_mentions(sql, NEEDLE__NAMES("where", "having", "qualify"));
    NEEDLE__EACH_TOKEN(token, sql)
    {
        bool is_name = token.kind == NEEDLE__TOKEN_NAME && *needle__token_at(token.end).start != '(';
        for (size_t i = 0; is_name && i < table->schema.child_count; i++) {
            if (!needle__token_is_among(token, NEEDLE__NAMES(table->column_names[i])))
                continue;
            if (has_condition && ((int64_t)i == table->facts.key || (int64_t)i == table->facts.time))
                return false;
            named[i] = true;
        }
    }
    return true;
}

void needle__duck_early_scan_open(const char *sql)
{
    needle__token token = only_table(sql);
    needle__arena arena = {0};
    const char *name = token.size > 0 ? needle__arena_copy(&arena, token.text, token.size) : NULL;
    const needle__duck_table *table = name ? needle__duck_table_find(NEEDLE__WIRE_TABLE, name) : NULL;
    if (table && table->facts.is_in_lake) {
        bool *named = needle__arena_alloc(&arena, table->schema.child_count, sizeof *named);
        if (named && guess_columns(sql, table, named))
            needle__duck_scan_open_early(table, named);
    }
    needle__arena_release(&arena);
}
