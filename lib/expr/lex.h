/* The lexer, which reads the tokens of an expression one at a time, from text that ends in NUL. */
#ifndef NEEDLE_EXPR_LEX_H
#define NEEDLE_EXPR_LEX_H

#include "base/arena.h"
#include "base/buf.h"

typedef enum {
    NEEDLE__TOKEN_END,
    NEEDLE__TOKEN_WORD,
    NEEDLE__TOKEN_NAME, /* in double quotes */
    NEEDLE__TOKEN_STRING,
    NEEDLE__TOKEN_NUMBER,
    NEEDLE__TOKEN_SYMBOL,
    NEEDLE__TOKEN_UNCLOSED /* a quote without its pair */
} needle__expr_token_kind;

typedef struct {
    needle__expr_token_kind kind;
    const char *start, *end;
} needle__expr_token;

needle__expr_token needle__token_at(const char *text);

/* Whether the token is this symbol, or this word in any letter case. */
bool needle__token_is(const needle__expr_token *token, const char *spelling);
bool needle__token_is_reserved(const needle__expr_token *token);

/* Returns the token's text without its quotes, or NULL when out of memory. */
char *needle__token_text(needle__arena *arena, const needle__expr_token *token);

/* Appends a column's name. The name is put in quotes if it needs them, or if `quote` is true. */
void needle__token_put_name(const char *name, bool quote, needle__buf *out);

/* Whether two texts differ at most in the case of ASCII letters, in any locale. */
bool needle__same_word(needle__bytes text, const char *word);

#endif
