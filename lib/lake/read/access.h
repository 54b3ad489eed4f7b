/* Decides what a caller may see of a lake: which table a name means, which of its columns, and whose rows.
 * Scopes are enforced here. */
#ifndef NEEDLE_LAKE_READ_ACCESS_H
#define NEEDLE_LAKE_READ_ACCESS_H

#include "lake/state/lake.h"
#include "lake/state/pin.h"

typedef struct {
    const needle_scope *scope; /* may be NULL */
    needle_action action;      /* reading or writing */
    const char *table;
    /* The namespace asked for; if `data` is NULL, the scope's namespace applies, if any. */
    needle_text namespace_id;
} needle__access_request;

typedef struct {
    needle__pinned pinned; /* with no parts */
    needle__field schema;  /* the columns that may be seen, under the caller's names, with their ids */
    bool logical;
    /* Positions in `schema`. A position is -1 if the column is hidden, or if the table has no such column. */
    ptrdiff_t packing_key, lookup_key, time;
    /* The only tenant and the only lookup key that may be reached. If `data` is NULL, any may be reached. */
    needle_text tenant_text, key_text;
    needle__bytes tenant, key; /* the same two, as canonical keys */
} needle__access;

/* Catches up with the catalog, and resolves a request. A confined scope gets NEEDLE_EFORBIDDEN both for a
 * table that it may not see and for a table that does not exist. The caller releases out->pinned, also after
 * a failure. */
needle_status needle__access_resolve(needle_lake *lake, const needle__access_request *request,
                                     needle__arena *arena, needle__access *out,
                                     const needle__control *control, needle_error *err);

/* Resolves a request from the state in memory. It asks the catalog nothing, and so finds no logical table. */
needle_status needle__access_resolve_as_is(needle_lake *lake, const needle__access_request *request,
                                           needle__arena *arena, needle__access *out, needle_error *err);

#endif
