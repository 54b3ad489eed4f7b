/* Who may see what. A scope says what a caller may reach; lookups enforce the one in their options. A
 * service turns each bearer token into a scope with needle_auth_verify(), or builds one from its own login
 * with needle_scope_open().
 *
 * A scope with a key or a namespace is *confined*: it sees no file path and no figure about a whole table. */
#ifndef NEEDLE_AUTH_H
#define NEEDLE_AUTH_H

#include <needle/core.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Never changes, so any number of threads may share it. Wherever a function or an option takes a scope to
 * enforce, NULL is the program itself, which may do everything. So a function that fails to make a scope
 * gives not NULL but one that allows nothing, which need not be closed. */
typedef struct needle_scope needle_scope;

enum {
    NEEDLE_SCOPE_READ = 1,
    NEEDLE_SCOPE_WRITE = 2, /* does not imply reading */
    NEEDLE_SCOPE_ALL = 4    /* every key and namespace */
};

/* Needs READ or WRITE, and either ALL or at least one of `key` and `namespace_id`. All text is UTF-8.
 * The key and the namespace must be spelled as results print them: "007" does not reach the integer 7. */
typedef struct {
    size_t struct_size;
    uint64_t flags;            /* NEEDLE_SCOPE_* */
    needle_text key;           /* only this key; `data` NULL: not set */
    needle_text namespace_id;  /* only this tenant; an attached index has no tenants, so none of it */
    const char *const *tables; /* only tables of these names; NULL: see needle_scope_check_tables() */
    size_t table_count;
} needle_scope_spec;

/* Ownership: the caller closes *out. Threads: any. */
NEEDLE_API needle_status needle_scope_open(const needle_scope_spec *spec, needle_scope **out,
                                           needle_error *err);

/* Ownership: takes `scope`. Threads: any, once no other call uses it. */
NEEDLE_API void needle_scope_close(needle_scope *scope);

/* What the scope was made from; NULL for NULL.
 * Ownership: the result lives as long as `scope`. Threads: any. */
NEEDLE_API const needle_scope_spec *needle_scope_spec_of(const needle_scope *scope);

/* Reports `operator`, `scope` ("read", "write" or "read write"), and those of `all`, `key`, `namespace` and
 * `tables` that are set.
 * Ownership: the caller frees *report. Threads: any. */
NEEDLE_API needle_status needle_scope_describe(const needle_scope *scope, char **report, needle_error *err);

typedef enum {
    NEEDLE_ACTION_READ = 0,    /* read some of the table; the lookup itself checks which keys */
    NEEDLE_ACTION_WRITE = 1,   /* write some of the table */
    NEEDLE_ACTION_INSPECT = 2, /* see across keys: dimensions, plans, statistics and paths */
    NEEDLE_ACTION_OPERATE = 3  /* what only the operator may, such as reading without verification */
} needle_action;

/* NEEDLE_EFORBIDDEN unless the scope allows the action on the table of this name. Call it before a function
 * that takes no scope, such as needle_index_stats(). A NULL `table` has no name, so no list holds it.
 * Ownership: borrows only. Threads: any. */
NEEDLE_API needle_status needle_scope_check(const needle_scope *scope, needle_action action,
                                            const char *table, needle_error *err);

/* Checks bearer tokens. Any number of threads may share it. */
typedef struct needle_auth needle_auth;

/* Needs at least one of the first three. */
typedef struct {
    size_t struct_size;
    const char *operator_token; /* may do everything */
    needle_text secret;         /* accept HS256 JWTs; use 32 random bytes or more */
    const char *public_keys;    /* accept RS256 and ES256 JWTs: one or more PEM public keys */
    const char *issuer;         /* `iss` must be this; NULL: anything */
    const char *audience;       /* `aud` must hold this; NULL: a JWT must have no `aud` */
    uint64_t leeway_seconds;    /* for clock skew in `exp` and `nbf` */
} needle_auth_options;

/* Ownership: the caller closes *out. Threads: any. */
NEEDLE_API needle_status needle_auth_open(const needle_auth_options *opts, needle_auth **out,
                                          needle_error *err);

/* Ownership: takes `auth`. Threads: any, once no other call uses it. */
NEEDLE_API void needle_auth_close(needle_auth *auth);

/* Gives the scope of the operator's token or of a JWT. A JWT needs `exp`, `scope`, and `key`, `namespace` or
 * `all: true`; `tables` narrows it. NEEDLE_EUNAUTHENTICATED says why a token is bad, and never quotes it.
 * Ownership: the caller closes *out. Threads: any. */
NEEDLE_API needle_status needle_auth_verify(needle_auth *auth, needle_text token, needle_scope **out,
                                            needle_error *err);

/* Needs exactly one of `secret` and `private_key`. */
typedef struct {
    size_t struct_size;
    needle_text secret;      /* sign with HS256 */
    const char *private_key; /* sign with RS256 or ES256: an RSA or P-256 key as unencrypted PEM */
    uint64_t ttl_seconds;    /* default: an hour */
    const char *issuer;
    const char *audience;
} needle_token_options;

/* Signs a JWT that grants `scope`.
 * Ownership: the caller frees *token. Threads: any. */
NEEDLE_API needle_status needle_token_mint(const needle_scope *scope, const needle_token_options *opts,
                                           char **token, needle_error *err);

#ifdef __cplusplus
}
#endif
#endif
