/* What a caller may see of a lake: which table a name means, its columns, and whose rows. */
#ifndef NEEDLE_LAKE_READ_ACCESS_H
#define NEEDLE_LAKE_READ_ACCESS_H

#include "lake/state/lake.h"
#include "lake/state/pin.h"

typedef struct {
    const needle_scope *scope; /* may be NULL */
    needle_action action;      /* reading or writing */
    const char *table;
    needle_text namespace_id; /* as asked for; `data` NULL: the scope's, or none */
} needle__access_request;

typedef struct {
    needle__pinned pinned; /* with no parts */
    needle__field schema;  /* the columns that may be seen, under the caller's names, with their ids */
    bool logical;
    /* Positions in `schema`; -1 for one that is hidden, or that the table lacks. */
    ptrdiff_t packing_key, lookup_key, time;
    /* The only tenant, and the only lookup key, that may be reached; `data` NULL: any. */
    needle_text tenant_text, key_text;
    needle__bytes tenant, key; /* canonical */
} needle__access;

/* Catches up with the feed. A confined scope gets NEEDLE_EFORBIDDEN alike for a table that it may not see and
 * for one that does not exist. The caller releases out->pinned, also after a failure. */
needle_status needle__access_resolve(needle_lake *lake, const needle__access_request *request,
                                     needle__arena *arena, needle__access *out,
                                     const needle__control *control, needle_error *err);

/* The same from the state at hand. It asks the catalog nothing, and so finds no logical table. */
needle_status needle__access_resolve_as_is(needle_lake *lake, const needle__access_request *request,
                                           needle__arena *arena, needle__access *out, needle_error *err);

#endif
