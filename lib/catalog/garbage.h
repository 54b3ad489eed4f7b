/* TOP */
#ifndef NEEDLE_CATALOG_GARBAGE_H
#define NEEDLE_CATALOG_GARBAGE_H

#include "catalog/records.h"

typedef struct {
    const char *name;
    uint64_t seq;
    int64_t stalled_ms; /* since when it has had a commit to read, and not moved; 0: it has none */
} needle__cursor_hold;

needle_status needle__garbage_cursor_holds(needle__records r, needle__cursor_hold **out, size_t *count,
                                           needle_error *err);

/* Drops a cursor, unless it has moved. */
needle_status needle__garbage_expire_cursor(needle__records r, const needle__cursor_hold *cursor,
                                            bool *dropped, needle_error *err);

typedef struct {
    int64_t part_id;
    const char *name;
    uint64_t bytes;
    uint64_t removed_seq;
    int64_t removed_ms;
} needle__garbage;

/* A page of removed parts in order of id, after that one; none at the end. */
needle_status needle__garbage_list(needle__records r, int64_t after, needle__garbage **out, size_t *count,
                                   needle_error *err);

/* Forgets removed parts whose objects have been deleted. */
needle_status needle__garbage_forget(needle__records r, const needle__garbage *parts, size_t count,
                                     needle_error *err);

/* The name of every part that is live, removed or being uploaded, from one state. */
needle_status needle__garbage_known_names(needle__records r, const char ***out, size_t *count,
                                          needle_error *err);

#endif
