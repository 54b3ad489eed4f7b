/* Splits a statement into tokens, as DuckDB does. Access control does not depend on this code. */
#ifndef NEEDLE_SQL_WORKER_TOKENS_H
#define NEEDLE_SQL_WORKER_TOKENS_H

#include <stdbool.h>
#include <stddef.h>

typedef enum {
    NEEDLE__TOKEN_END,
    NEEDLE__TOKEN_NAME,      /* a keyword or an identifier; `text` is inside any quotes */
    NEEDLE__TOKEN_PARAMETER, /* `text` follows the ? or $ */
    NEEDLE__TOKEN_OTHER      /* a string, or one character of anything else */
} needle__token_kind;

typedef struct {
    needle__token_kind kind;
    const char *start, *end;
    const char *text;
    size_t size;
} needle__token;

/* The first token at or after `at`, which is in text that ends with a NUL. */
needle__token needle__token_at(const char *at);

#define NEEDLE__EACH_TOKEN(token, sql)                                                   \
    for (needle__token token = needle__token_at(sql); (token).kind != NEEDLE__TOKEN_END; \
         (token) = needle__token_at((token).end))

/* Whether it is one of the names in a list that ends with NULL, in any case. A last `*` stands for any
 * ending. */
bool needle__token_is_among(needle__token token, const char *const *names);

/* Whether the statement has one of those names anywhere. */
bool needle__statement_mentions(const char *sql, const char *const *names);

#define NEEDLE__NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

#endif
