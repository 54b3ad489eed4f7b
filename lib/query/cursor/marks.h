/* A mark is the hash of some equal rows, or of a file, and how many of those earlier pages have passed. */
#ifndef NEEDLE_QUERY_CURSOR_MARKS_H
#define NEEDLE_QUERY_CURSOR_MARKS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { NEEDLE__MARK_BITS = 48 };

typedef struct {
    uint64_t hash; /* of NEEDLE__MARK_BITS bits */
    uint64_t count;
    uint64_t met;   /* how many of them this query has come upon */
    uint64_t spent; /* how many of those lay before the end of its page */
} needle__page_mark;

typedef struct {
    needle__page_mark *items; /* by rising hash */
    size_t count;
} needle__marks;

/* Returns NULL if there is no such mark. */
needle__page_mark *needle__marks_find(needle__marks marks, uint64_t hash);

/* Sorts marks in place, adds up the counts of equal hashes, and drops those below `floor`. */
needle__marks needle__marks_order(needle__page_mark *items, size_t count, uint64_t floor);

/* The sum of the counts, or UINT64_MAX if that does not fit. */
uint64_t needle__marks_total(needle__marks marks);

/* Whether a row with this hash is one that has passed. If so, it is counted off. */
bool needle__marks_meet(needle__marks marks, uint64_t hash, bool in_page);

#endif
