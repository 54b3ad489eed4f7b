#include "sql/worker/value_queries.h"

#include <strings.h>

#include "base/memory.h"
#include "sql/worker/cut.h"
#include "sql/worker/tokens.h"

enum { DEEPEST = 100, MOST_CANDIDATES = 64 };

#define KEY_LIST "(SELECT unnest(getvariable('"

/* One open bracket, or the statement itself. */
typedef struct {
    const char *start;
    bool is_query, follows_in;
    bool takes_rows;    /* it follows IN, EXISTS or the like, which also accept a subquery in more brackets */
    bool names_columns; /* it lies in a select list, whose text may become the name of a result column */
    bool in_select_list;       /* the same, for the level's own clause */
    bool in_condition;         /* of WHERE or ON */
    bool compares, in_between; /* the current predicate has a key or time column on its left */
} level;

typedef struct {
    const char *start, *end; /* with its brackets; NULL: there is none */
    bool gives_list;
} subquery;

static bool is_word(needle__token token, const char *const *words)
{
    return *token.start != '"' && needle__token_is_among(token, words);
}

static bool is_pruning_column(needle__token token)
{
    const needle__duck_table *table;
    for (size_t i = 0; token.kind == NEEDLE__TOKEN_NAME && (table = needle__duck_table_known(i)); i++) {
        const int64_t positions[] = {table->facts.key, table->facts.time};
        for (size_t k = 0; k < NEEDLE__COUNT(positions); k++) {
            if (positions[k] >= 0 &&
                needle__token_is_among(token, NEEDLE__NAMES(table->column_names[positions[k]])))
                return true;
        }
    }
    return false;
}

static bool is_comparison(needle__token token)
{
    return token.kind == NEEDLE__TOKEN_OTHER && strchr("=<>", *token.start);
}

/* Whether the text goes on as in `<= e.ts`. */
static bool precedes_pruning_column(const char *at)
{
    needle__token token = needle__token_at(at);
    if (!is_comparison(token))
        return false;
    while (is_comparison(token) || *token.start == '.' || *needle__token_at(token.end).start == '.')
        token = needle__token_at(token.end);
    return is_pruning_column(token);
}

/* Whether the text has the name, also as a string, which can name a table too. */
static bool has_name(const char *start, const char *end, needle__token name)
{
    size_t quotes = *name.start == '\'';
    const char *wanted = quotes ? name.start + 1 : name.text;
    size_t size = quotes ? (size_t)(name.end - name.start) - 2 : name.size;
    for (needle__token token = needle__token_at(start); token.start < end;
         token = needle__token_at(token.end)) {
        bool is_string = *token.start == '\'' && (size_t)(token.end - token.start) == size + 2;
        bool is_name = token.kind == NEEDLE__TOKEN_NAME && token.size == size;
        if ((is_string || is_name) &&
            strncasecmp(is_string ? token.start + 1 : token.text, wanted, size) == 0)
            return true;
    }
    return false;
}

/* A WITH query is evaluated once for all of its uses, and a second evaluation might give other rows. */
static bool may_use_cte(const char *sql, const char *start, const char *end)
{
    bool after_with = false, after_bracket = false, may_define = false;
    NEEDLE__EACH_TOKEN(token, sql)
    {
        needle__token next = needle__token_at(token.end);
        bool defines = may_define && (*next.start == '(' || is_word(next, NEEDLE__NAMES("as", "using")));
        if (defines && has_name(start, end, token))
            return true;
        bool is_with = is_word(token, NEEDLE__NAMES("with", "recursive"));
        after_with |= is_with;
        may_define = is_with || (after_with && after_bracket && *token.start == ',');
        after_bracket = *token.start == ')';
    }
    return after_with && needle__statement_mentions(sql, NEEDLE__NAMES("query", "query_table"));
}

static level open_level(needle__token bracket, needle__token before, const level *outer)
{
    level inner = {.start = bracket.start,
                   .is_query = is_word(needle__token_at(bracket.end), NEEDLE__NAMES("select", "from")),
                   .follows_in = is_word(before, NEEDLE__NAMES("in")),
                   .names_columns = outer->names_columns || outer->in_select_list};
    bool is_wrapped = *before.start == '(' && outer->takes_rows;
    inner.takes_rows =
        is_wrapped || is_word(before, NEEDLE__NAMES("in", "exists", "any", "some", "all", "array"));
    inner.in_condition = outer->in_condition && !inner.is_query;
    inner.compares = outer->compares && !inner.is_query;
    inner.is_query &= !is_wrapped;
    return inner;
}

static void follow_clause(level *current, needle__token token, needle__token before)
{
    if (is_word(before, NEEDLE__NAMES("distinct")) && is_word(token, NEEDLE__NAMES("from", "on")))
        return;
    if (*before.start == '.' || is_word(before, NEEDLE__NAMES("as")))
        return;
    if (is_word(token, NEEDLE__NAMES("select", "from", "where", "on", "join", "group", "order", "limit"))) {
        current->in_select_list =
            is_word(token, NEEDLE__NAMES("select")) ||
            (current->in_select_list && !is_word(token, NEEDLE__NAMES("from", "where")));
        current->in_condition = is_word(token, NEEDLE__NAMES("where", "on"));
        current->compares = false;
    } else if (is_word(token, NEEDLE__NAMES("between"))) {
        current->in_between = true;
    } else if (is_word(token, NEEDLE__NAMES("and", "or", "not"))) {
        current->compares &= current->in_between;
        current->in_between = false;
    } else if (is_pruning_column(token)) {
        current->compares = true;
    }
}

/* EXISTS, ANY, ALL and ARRAY take a subquery that is no single value. */
static bool is_value(const char *start, needle__token before)
{
    return strncmp(start, KEY_LIST, strlen(KEY_LIST)) != 0 &&
           (before.kind != NEEDLE__TOKEN_NAME ||
            is_word(before, NEEDLE__NAMES("in", "between", "and", "or", "where", "on")));
}

/* A variable would lose a collation. A positional parameter is renamed by the cut, which a select list would
 * show in the name of its column. */
static subquery find_subquery(const char *sql)
{
    level levels[DEEPEST];
    size_t depth = 0, candidates = 0;
    subquery found = {0};
    needle__token before = needle__token_at("");
    levels[0] = (level){0};
    NEEDLE__EACH_TOKEN(token, sql)
    {
        level *current = &levels[depth];
        bool is_positional =
            token.kind == NEEDLE__TOKEN_PARAMETER && strspn(token.text, "0123456789") >= token.size;
        if (is_word(token, NEEDLE__NAMES("collate", "pivot*", "unpivot")) ||
            (is_positional && (current->names_columns || current->in_select_list)))
            return (subquery){0};
        if (*token.start == '(') {
            if (++depth == DEEPEST)
                return (subquery){0};
            levels[depth] = open_level(token, before, current);
            levels[depth].is_query &= is_value(token.start, before);
        } else if (*token.start == ')' && depth > 0) {
            const level *outer = &levels[--depth];
            bool is_compared = outer->compares || precedes_pruning_column(token.end);
            if (!found.start && current->is_query && !current->names_columns && outer->in_condition &&
                is_compared && candidates++ < MOST_CANDIDATES && !may_use_cte(sql, current->start, token.end))
                found = (subquery){current->start, token.end, current->follows_in};
        } else {
            follow_clause(current, token, before);
        }
        before = token;
    }
    return found;
}

bool needle__duck_has_value_query(const char *sql)
{
    return find_subquery(sql).start != NULL;
}

/* coalesce() keeps DuckDB from taking the variable for a literal, which would have no type of its own. */
needle_status needle__duck_cut_value_query(needle__arena *arena, needle__duck_statement *statement,
                                           const char *variable, needle__duck_statement *value,
                                           needle_error *err)
{
    needle__duck_statement whole = *statement;
    needle__buf text = {0};
    *value = (needle__duck_statement){0};
    NEEDLE__TRY(needle__duck_cut_name_params(arena, &whole, err));
    subquery at = find_subquery(whole.sql);
    if (!at.start)
        return NEEDLE_OK;
    int size = (int)(at.end - at.start);
    if (at.gives_list)
        needle__buf_printf(&text,
                           "SELECT if(count(*) > %d, error('too many keys'), list(COLUMNS(*))) FROM (SELECT "
                           "DISTINCT * FROM %.*s LIMIT %d)",
                           NEEDLE__DUCK_MOST_FOUND_KEYS, size, at.start, NEEDLE__DUCK_MOST_FOUND_KEYS + 1);
    else
        needle__buf_printf(&text, "SELECT %.*s", size, at.start);
    NEEDLE__TRY(needle__duck_cut_part(arena, &whole, &text, value, err));
    needle__buf_append(&text, whole.sql, (size_t)(at.start - whole.sql));
    needle__buf_text(&text, at.gives_list ? KEY_LIST : "(coalesce(getvariable('");
    needle__buf_printf(&text, "%s')))%s", variable, at.end);
    return needle__duck_cut_part(arena, &whole, &text, statement, err);
}
