/* Access control. A scope says which rows and tables a caller may reach, and a lookup enforces the scope in
 * its options. A service turns each bearer token into a scope with needle_auth_verify(), or builds a scope
 * from its own login with needle_scope_open().
 *
 * A scope with a key or a namespace is *confined*: it sees no file path and no statistics about a whole
 * table. */
#ifndef NEEDLE_AUTH_H
#define NEEDLE_AUTH_H

#include <needle/core.h>
#include <needle/store.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What one caller may do. A scope never changes, so any number of threads may share it.
 *
 * Wherever a function or an option takes a scope to enforce, NULL stands for the program itself, which may do
 * everything. For that reason, a function that fails to make a scope does not give NULL. It gives a scope
 * that allows nothing, which need not be closed. */
typedef struct needle_scope needle_scope;

enum {
    NEEDLE_SCOPE_READ = 1,
    NEEDLE_SCOPE_WRITE = 2, /* does not imply reading */
    NEEDLE_SCOPE_ALL = 4    /* every key and namespace */
};

/* Describes a scope. It needs the READ or the WRITE flag. It also needs either the ALL flag, or at least one
 * of `key` and `namespace_id`. All text is UTF-8. The key and the namespace must be spelled as results print
 * them: "007" does not reach the integer 7. */
typedef struct {
    size_t struct_size;
    uint64_t flags;            /* NEEDLE_SCOPE_* */
    needle_text key;           /* only this key; `data` NULL: not set */
    needle_text namespace_id;  /* only this tenant; an attached index has no tenants, so none of it */
    const char *const *tables; /* only tables of these names; NULL: see needle_scope_check_tables() */
    size_t table_count;
} needle_scope_spec;

/* Makes a scope from its description.
 * Ownership: the caller closes *out. Threads: any. */
NEEDLE_API needle_status needle_scope_open(const needle_scope_spec *spec, needle_scope **out,
                                           needle_error *err);

/* Closes a scope.
 * Ownership: takes `scope`. Threads: any, once no other call uses it. */
NEEDLE_API void needle_scope_close(needle_scope *scope);

/* Returns the description that the scope was made from, or NULL if `scope` is NULL.
 * Ownership: the result lives as long as `scope`. Threads: any. */
NEEDLE_API const needle_scope_spec *needle_scope_spec_of(const needle_scope *scope);

/* Describes a scope as JSON. The report has `operator`, `scope` ("read", "write" or "read write"), and those
 * of `all`, `key`, `namespace` and `tables` that are set.
 * Ownership: the caller frees *report. Threads: any. */
NEEDLE_API needle_status needle_scope_describe(const needle_scope *scope, char **report, needle_error *err);

typedef enum {
    NEEDLE_ACTION_READ = 0,    /* read some of the table; the lookup itself checks which keys */
    NEEDLE_ACTION_WRITE = 1,   /* write some of the table */
    NEEDLE_ACTION_INSPECT = 2, /* see across keys: dimensions, plans, statistics and paths */
    NEEDLE_ACTION_OPERATE = 3  /* what only the operator may, such as reading without verification */
} needle_action;

/* Fails with NEEDLE_EFORBIDDEN unless the scope allows the action on the table of this name. Call it before a
 * function that takes no scope, such as needle_index_stats(). A NULL `table` has no name, so a scope that
 * lists tables refuses it.
 * Ownership: borrows only. Threads: any. */
NEEDLE_API needle_status needle_scope_check(const needle_scope *scope, needle_action action,
                                            const char *table, needle_error *err);

/* A verifier of bearer tokens. Any number of threads may share it. */
typedef struct needle_auth needle_auth;

/* What tokens are checked against. At least one of `operator_token`, `secret`, `public_keys` and
 * `key_sources` must be set. */
typedef struct {
    size_t struct_size;
    const char *operator_token; /* may do everything */
    needle_text secret;         /* accept HS256 JWTs; use 32 random bytes or more */
    const char *public_keys;    /* accept RS256 and ES256 JWTs: PEM public keys or certificates, or a JWKS */
    const char *issuer;         /* `iss` must be this; NULL: anything */
    const char *audience;       /* `aud` must hold this; NULL: a JWT must have no `aud` */
    uint64_t leeway_seconds;    /* for clock skew in `exp` and `nbf` */

    /* Files and https:// URLs that hold what `public_keys` may. They are read at once, and again as their
     * keys rotate, so needle_auth_verify() may wait up to 5 s for one. If that fails, the earlier keys stay.
     */
    const char *const *key_sources;
    size_t key_source_count;
    uint64_t key_refresh_seconds; /* how often a URL is read; default 300. A file is read every second */
    needle_store *store;          /* for the URLs */
    const needle_hooks *hooks; /* copied; told of new keys and failed reads as long as the verifier lives */

    /* The claims that stand for Needle's own, such as "org_id", or "org.id" for a member of an object. NULL
     * keeps Needle's name. A JWT must have each claim that is named here, so `all` grants nothing once the
     * key's or the namespace's claim is. */
    const char *key_claim;
    const char *namespace_claim;
    const char *tables_claim;
    const char *scope_claim; /* holds words with spaces between, or a list of words */
    const char *read_scope;  /* the word that allows reading; default "read" */
    const char *write_scope; /* default "write" */
} needle_auth_options;

/* Makes a verifier of tokens.
 * Ownership: the caller closes *out. Threads: any. */
NEEDLE_API needle_status needle_auth_open(const needle_auth_options *opts, needle_auth **out,
                                          needle_error *err);

/* Closes a verifier.
 * Ownership: takes `auth`. Threads: any, once no other call uses it. */
NEEDLE_API void needle_auth_close(needle_auth *auth);

/* Checks a token, which is the operator's token or a JWT, and gives the scope that it grants. A JWT needs
 * `exp`, `scope`, and `key`, `namespace` or `all: true`; `tables` narrows it. A bad token fails with
 * NEEDLE_EUNAUTHENTICATED. The message says why, and never quotes the token.
 * Ownership: the caller closes *out. Threads: any. */
NEEDLE_API needle_status needle_auth_verify(needle_auth *auth, needle_text token, needle_scope **out,
                                            needle_error *err);

/* How to sign a token. Exactly one of `secret` and `private_key` must be set. */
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
