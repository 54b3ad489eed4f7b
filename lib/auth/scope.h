/* A scope says which tables, tenants and keys a caller may reach. This header has its members, and the
 * check that a lookup makes before it touches an index. */
#ifndef NEEDLE_AUTH_SCOPE_H
#define NEEDLE_AUTH_SCOPE_H

#include <needle/auth.h>

#include "base/arena.h"
#include "base/buf.h"

struct needle_scope {
    needle_scope_spec spec; /* points into `arena` */
    bool is_operator;
    needle__arena arena;
};

/* A scope that allows nothing. A function that fails gives this in place of a scope, since NULL would
 * allow everything. */
needle_scope *needle__scope_none(void);

needle_status needle__scope_operator(needle_scope **out, needle_error *err);

/* Appends the members `scope`, `all`, `key`, `namespace` and `tables` to an open JSON object. */
void needle__scope_write_claims(const needle_scope *scope, needle__buf *out);

/* Whether paths and table-wide figures must be kept from the scope's holder. `scope` may be NULL. */
static inline bool needle__scope_confined(const needle_scope *scope)
{
    return scope && !(scope->spec.flags & NEEDLE_SCOPE_ALL);
}

/* A lookup in an attached index. */
typedef struct {
    const char *table;
    bool by_dimension;
    bool unverified;
    const needle_text *keys; /* as typed */
    size_t key_count;
    /* Appends the canonical form of a key of the table. With `exact`, only its printed spelling will do. */
    needle_status (*canonical)(const void *context, needle_text text, bool exact, needle__buf *out,
                               needle_error *err);
    const void *context;
} needle__scope_lookup;

/* NEEDLE_EFORBIDDEN unless all of the lookup lies inside the scope, which may be NULL. Call it before
 * anything else can fail, so that a refused caller learns nothing of the table. */
needle_status needle__scope_admit(const needle_scope *scope, const needle__scope_lookup *lookup,
                                  needle_error *err);

#endif
