/* Parsing the list of covering aggregates that a user gives. Its grammar is:
 *
 *     list = item {"," item}      item = function "(" (name | "*") ")" ["AS" name]
 *
 * A name is any text without the punctuation above, or any text at all in double quotes, where "" stands
 * for one quote. */
#include <strings.h>

#include "base/memory.h"
#include "index/format/settings.h"

#define BLANKS " \t\r\n"
#define STANDARD "count(*) AS listen_count, sum(duration_ms) AS total_duration_ms"

static const char *const functions[] = {"count", "sum", "min", "max"};

typedef struct {
    needle__arena *arena;
    const char *whole, *next;
    needle_error *err;
} parser;

static needle_status expected(const parser *p, const char *what)
{
    return needle__fail(
        p->err, NEEDLE_EINVAL,
        "covering \"%s\": expected %s at %s%s%s; write a list such as \"sum(ms),max(score) AS best\"",
        p->whole, what, *p->next ? "\"" : "its end", p->next, *p->next ? "\"" : "");
}

static bool accept_word(parser *p, const char *word)
{
    p->next += strspn(p->next, BLANKS);
    bool found = strncasecmp(p->next, word, strlen(word)) == 0;
    p->next += found ? strlen(word) : 0;
    return found;
}

static needle_status parse_name(parser *p, const char **out)
{
    bool quoted = accept_word(p, "\"");
    char *name = needle__arena_text(p->arena, p->next);
    if (!name)
        return needle__no_memory(p->err);
    size_t size = 0;
    if (quoted) {
        for (; *p->next && (*p->next != '"' || p->next[1] == '"'); p->next += *p->next == '"' ? 2 : 1)
            name[size++] = *p->next;
        if (!accept_word(p, "\""))
            return expected(p, "a closing quote");
    } else {
        size = strcspn(p->next, "(),");
        p->next += size;
        while (size > 0 && strchr(BLANKS, name[size - 1]))
            size--;
    }
    name[size] = '\0';
    *out = name;
    return size > 0 ? NEEDLE_OK : expected(p, "a name");
}

static needle_status default_name(parser *p, const needle__settings *s, needle__aggregate *a)
{
    needle__buf name = {0};
    needle__buf_text(&name, functions[a->kind]);
    if (a->column >= 0)
        needle__buf_printf(&name, "_%s", s->columns[a->column].name);
    a->name = name.failed ? NULL : needle__arena_copy(p->arena, name.data, name.size);
    needle__buf_release(&name);
    return a->name ? NEEDLE_OK : needle__no_memory(p->err);
}

static needle_status parse_item(parser *p, needle__settings *s, bool implied, needle__aggregate *a)
{
    size_t kind = 0;
    while (kind < NEEDLE__COUNT(functions) && !accept_word(p, functions[kind]))
        kind++;
    if (kind == NEEDLE__COUNT(functions))
        return expected(p, "count, sum, min or max");
    if (!accept_word(p, "("))
        return expected(p, "\"(\"");
    *a = (needle__aggregate){.kind = (needle__aggregate_kind)kind, .column = -1};
    if (a->kind != NEEDLE__AGGREGATE_COUNT || !accept_word(p, "*")) {
        a->column = (ptrdiff_t)s->column_count++;
        s->columns[a->column] =
            (needle__indexed_column){.role = NEEDLE__ROLE_INPUT, .kind = a->kind, .implied = implied};
        NEEDLE__TRY(parse_name(p, &s->columns[a->column].name));
    }
    if (!accept_word(p, ")"))
        return expected(p, "\")\"");
    if (!accept_word(p, "as"))
        return default_name(p, s, a);
    return *p->next && !strchr(BLANKS "\"", *p->next) ? expected(p, "a space") : parse_name(p, &a->name);
}

static bool name_is_taken(const needle__settings *s, const char *name)
{
    static const char *const standing[] = {"file", "value_count", "min_ts", "max_ts"};
    bool taken = false;
    for (size_t i = 0; i < NEEDLE__COUNT(standing); i++)
        taken |= strcmp(name, standing[i]) == 0;
    for (size_t i = 0; i < s->aggregate_count; i++)
        taken |= strcmp(name, s->aggregates[i].name) == 0;
    return taken;
}

needle_status needle__covering_spec_parse(needle__arena *arena, const char *text, needle__settings *settings,
                                          needle_error *err)
{
    bool implied = text[strspn(text, BLANKS)] == '\0';
    parser p = {arena, text, implied ? STANDARD : text, err};
    settings->aggregates = needle__arena_alloc(arena, NEEDLE__MAX_AGGREGATES, sizeof *settings->aggregates);
    if (!settings->aggregates)
        return needle__no_memory(err);
    do {
        if (settings->aggregate_count == NEEDLE__MAX_AGGREGATES)
            return needle__fail(err, NEEDLE_ELIMIT, "an index has at most %d covering aggregates",
                                NEEDLE__MAX_AGGREGATES);
        needle__aggregate *a = &settings->aggregates[settings->aggregate_count];
        NEEDLE__TRY(parse_item(&p, settings, implied, a));
        if (name_is_taken(settings, a->name))
            return needle__fail(err, NEEDLE_EINVAL,
                                "covering \"%s\": the name \"%s\" is taken; give another with AS", text,
                                a->name);
        settings->aggregate_count++;
    } while (accept_word(&p, ","));
    return *p.next ? expected(&p, "\",\" or AS") : NEEDLE_OK;
}
