/* The records that garbage collection reads: the removed parts whose objects still exist, and the cursors of
 * the change feed that keep those objects from being deleted. */
#ifndef NEEDLE_CATALOG_GARBAGE_H
#define NEEDLE_CATALOG_GARBAGE_H

#include "catalog/records.h"

typedef struct {
    const char *name;
    uint64_t seq;
    /* Since when the cursor has had a commit to read and has not moved; 0 if it has read every commit. */
    int64_t stalled_ms;
} needle__cursor_hold;

needle_status needle__garbage_cursor_holds(needle__records r, needle__cursor_hold **out, size_t *count,
                                           needle_error *err);

/* Drops a stalled cursor, unless the cursor has moved since it was listed. */
needle_status needle__garbage_expire_cursor(needle__records r, const needle__cursor_hold *cursor,
                                            bool *dropped, needle_error *err);

typedef struct {
    int64_t part_id;
    const char *name;
    uint64_t bytes;
    uint64_t removed_seq;
    int64_t removed_ms;
    bool published; /* a snapshot of its published table may name it */
} needle__garbage;

/* Lists one page of removed parts whose ids are above `after`, in order of id. An empty page marks the
 * end. */
needle_status needle__garbage_list(needle__records r, int64_t after, needle__garbage **out, size_t *count,
                                   needle_error *err);

/* Forgets removed parts whose objects have been deleted. */
needle_status needle__garbage_forget(needle__records r, const needle__garbage *parts, size_t count,
                                     needle_error *err);

/* Lists the name of every part that is live, removed or being uploaded, from one consistent read. */
needle_status needle__garbage_known_names(needle__records r, const char ***out, size_t *count,
                                          needle_error *err);

#endif
