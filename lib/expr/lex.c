#include "expr/lex.h"

#include "base/memory.h"

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_letter(char c)
{
    return ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '_' || (uint8_t)c >= 0x80;
}

static const char *past_blanks(const char *p)
{
    for (p += strspn(p, " \t\r\n\f"); p[0] == '-' && p[1] == '-'; p += strspn(p, " \t\r\n\f"))
        p += strcspn(p, "\r\n");
    return p;
}

static const char *past_digits(const char *p)
{
    for (const char *first = p; is_digit(*p) || (*p == '_' && p > first && is_digit(p[1]));)
        p++;
    return p;
}

static const char *past_number(const char *p)
{
    p = past_digits(p);
    if (*p == '.')
        p = past_digits(p + 1);
    if (*p != 'e' && *p != 'E')
        return p;
    const char *exponent = p + 1 + (p[1] == '+' || p[1] == '-');
    return is_digit(*exponent) ? past_digits(exponent) : p;
}

static needle__expr_token quoted(const char *start)
{
    const char *p = strchr(start + 1, *start);
    while (p && p[1] == *start)
        p = strchr(p + 2, *start);
    if (!p)
        return (needle__expr_token){NEEDLE__TOKEN_UNCLOSED, start, start + strlen(start)};
    return (needle__expr_token){*start == '"' ? NEEDLE__TOKEN_NAME : NEEDLE__TOKEN_STRING, start, p + 1};
}

needle__expr_token needle__token_at(const char *text)
{
    static const char *const symbols[] = {"->>", "->", "::", "||", "//", "<=", ">=", "<>", "!=", "=="};
    const char *start = past_blanks(text), *p = start;
    if (*p == '\0')
        return (needle__expr_token){NEEDLE__TOKEN_END, p, p};
    if (*p == '"' || *p == '\'')
        return quoted(p);
    if (is_digit(*p) || (*p == '.' && is_digit(p[1])))
        return (needle__expr_token){NEEDLE__TOKEN_NUMBER, p, past_number(p)};
    while (is_letter(*p) || is_digit(*p))
        p++;
    if (p > start)
        return (needle__expr_token){NEEDLE__TOKEN_WORD, start, p};
    for (size_t i = 0; i < NEEDLE__COUNT(symbols); i++) {
        if (strncmp(p, symbols[i], strlen(symbols[i])) == 0)
            return (needle__expr_token){NEEDLE__TOKEN_SYMBOL, p, p + strlen(symbols[i])};
    }
    return (needle__expr_token){NEEDLE__TOKEN_SYMBOL, p, p + 1};
}

static uint8_t small(uint8_t c)
{
    return c >= 'A' && c <= 'Z' ? c | 0x20 : c;
}

bool needle__same_word(needle__bytes text, const char *word)
{
    size_t same = 0;
    while (same < text.left && word[same] && small(text.next[same]) == small((uint8_t)word[same]))
        same++;
    return same == text.left && !word[same];
}

bool needle__token_is(const needle__expr_token *token, const char *spelling)
{
    return needle__same_word(
        (needle__bytes){(const uint8_t *)token->start, (size_t)(token->end - token->start)}, spelling);
}

bool needle__token_is_reserved(const needle__expr_token *token)
{
    static const char *const words[] = {"and", "as",     "between", "case", "cast",     "else",
                                        "end", "false",  "in",      "is",   "not",      "null",
                                        "or",  "select", "then",    "true", "try_cast", "when"};
    for (size_t i = 0; i < NEEDLE__COUNT(words); i++) {
        if (needle__token_is(token, words[i]))
            return true;
    }
    return false;
}

char *needle__token_text(needle__arena *arena, const needle__expr_token *token)
{
    char *text = needle__arena_copy(arena, token->start, (size_t)(token->end - token->start)), *out = text;
    if (!text || (token->kind != NEEDLE__TOKEN_NAME && token->kind != NEEDLE__TOKEN_STRING))
        return text;
    for (const char *p = token->start + 1; p < token->end - 1; p += 1 + (*p == *token->start))
        *out++ = *p;
    *out = '\0';
    return text;
}

void needle__token_put_name(const char *name, bool quote, needle__buf *out)
{
    needle__expr_token token = needle__token_at(name);
    if (!quote && token.kind == NEEDLE__TOKEN_WORD && token.start == name && !*token.end &&
        !needle__token_is_reserved(&token)) {
        needle__buf_text(out, name);
        return;
    }
    needle__buf_byte(out, '"');
    for (; *name; name++)
        needle__buf_append(out, *name == '"' ? "\"\"" : name, *name == '"' ? 2 : 1);
    needle__buf_byte(out, '"');
}
