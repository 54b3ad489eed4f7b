#include "sql/worker/tokens.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/utf8.h"

/* The width of the space at `at`, or 0. DuckDB also takes some of Unicode's. */
static size_t space_at(const char *at)
{
    uint32_t code;
    if ((unsigned char)*at < 0x80)
        return isspace((unsigned char)*at) != 0;
    size_t width = needle__utf8_next((const uint8_t *)at, strnlen(at, 4), &code);
    bool is_space = width > 0 && (code == 0xa0 || (code >= 0x2000 && code <= 0x200f) || code == 0x202f ||
                                  code == 0x205f || code == 0x2060 || code == 0x3000 || code == 0xfeff);
    return is_space ? width : 0;
}

static bool starts_name(const char *at)
{
    return isalpha((unsigned char)*at) || *at == '_' || ((unsigned char)*at >= 0x80 && space_at(at) == 0);
}

static const char *skip_name(const char *at, bool with_dollars)
{
    while (starts_name(at) || isdigit((unsigned char)*at) || (with_dollars && *at == '$'))
        at++;
    return at;
}

/* Block comments nest. */
static const char *skip_comment(const char *at)
{
    size_t depth = 0;
    do {
        bool opens = strncmp(at, "/*", 2) == 0, closes = strncmp(at, "*/", 2) == 0;
        depth = depth + opens - closes;
        at += opens || closes ? 2 : 1;
    } while (*at && depth > 0);
    return at;
}

static const char *skip_blanks(const char *at)
{
    for (;;) {
        if (space_at(at) > 0)
            at += space_at(at);
        else if (strncmp(at, "--", 2) == 0)
            at += strcspn(at, "\r\n");
        else if (strncmp(at, "/*", 2) == 0)
            at = skip_comment(at);
        else
            return at;
    }
}

static const char *skip_quoted(const char *at, bool with_backslashes)
{
    char quote = *at++;
    for (; *at; at++) {
        if ((with_backslashes && at[0] == '\\' && at[1]) || (at[0] == quote && at[1] == quote))
            at++;
        else if (*at == quote)
            return at + 1;
    }
    return at;
}

/* $tag$ opens a string, which the same closes. Without the second dollar it is a parameter. */
static needle__token dollar_token(const char *start)
{
    if (start[1] == '"') {
        needle__token name = needle__token_at(start + 1);
        return (needle__token){NEEDLE__TOKEN_PARAMETER, start, name.end, name.text, name.size};
    }
    const char *end = skip_name(start + 1, false);
    if (*end != '$' || isdigit((unsigned char)start[1]))
        return (needle__token){NEEDLE__TOKEN_PARAMETER, start, end, start + 1, (size_t)(end - start - 1)};
    size_t tag = (size_t)(++end - start);
    while (*end && strncmp(end, start, tag) != 0)
        end++;
    return (needle__token){.kind = NEEDLE__TOKEN_OTHER, .start = start, .end = *end ? end + tag : end};
}

needle__token needle__token_at(const char *at)
{
    const char *start = skip_blanks(at), *end;
    if (*start == '\0')
        return (needle__token){.kind = NEEDLE__TOKEN_END, .start = start, .end = start};
    if (*start == '$')
        return dollar_token(start);
    if (*start == '?') {
        size_t digits = strspn(start + 1, "0123456789");
        return (needle__token){NEEDLE__TOKEN_PARAMETER, start, start + 1 + digits, start + 1, digits};
    }
    if (*start == '"') {
        end = skip_quoted(start, false);
        return (needle__token){NEEDLE__TOKEN_NAME, start, end, start + 1,
                               end - start > 1 ? (size_t)(end - start - 2) : 0};
    }
    if (tolower((unsigned char)*start) == 'e' && start[1] == '\'') {
        end = skip_quoted(start + 1, true);
    } else if (starts_name(start)) {
        end = skip_name(start, true);
        return (needle__token){NEEDLE__TOKEN_NAME, start, end, start, (size_t)(end - start)};
    } else {
        end = *start == '\'' ? skip_quoted(start, false) : start + 1;
    }
    return (needle__token){.kind = NEEDLE__TOKEN_OTHER, .start = start, .end = end};
}

bool needle__token_is_among(needle__token token, const char *const *names)
{
    for (; token.kind == NEEDLE__TOKEN_NAME && *names; names++) {
        size_t size = strcspn(*names, "*");
        bool fits = (*names)[size] ? token.size >= size : token.size == size;
        if (fits && strncasecmp(token.text, *names, size) == 0)
            return true;
    }
    return false;
}

bool needle__statement_mentions(const char *sql, const char *const *names)
{
    NEEDLE__EACH_TOKEN(token, sql)
    {
        if (needle__token_is_among(token, names))
            return true;
    }
    return false;
}
