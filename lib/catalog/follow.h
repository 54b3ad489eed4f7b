/* Reads everything that has changed in the catalog since some commit. A reader keeps its copy of the tables
 * and live parts current in this way. */
#ifndef NEEDLE_CATALOG_FOLLOW_H
#define NEEDLE_CATALOG_FOLLOW_H

#include "catalog/fwd.h"
#include "catalog/part.h"

/* A view's cursor in one partition; see view_records.h. */
typedef struct {
    int64_t partition;
    uint64_t seq;
    needle__bytes lost; /* the packing keys that have lost rows, encoded as in a part but in any order */
} needle__view_cursor;

/* A follower receives the difference between two states. The arguments of each callback are valid only during
 * the call. */
typedef struct {
    void *context;
    /* Called as the read begins or is retried; the follower drops what it has received. */
    void (*start)(void *context);
    needle_status (*table)(void *context, int64_t id, const char *json,
                           needle_error *err); /* `json` is NULL if the table was dropped */
    /* Receives, in order of id, each part that is live in the new state and was added or masked after the old
     * state. */
    needle_status (*part)(void *context, const needle__part *part, needle_error *err);
    needle_status (*removed)(void *context, int64_t table_id, int64_t part, const char *name,
                             needle_error *err);
    /* Receives each view cursor that has changed, ordered by view and partition. A cursor comes once for each
     * of its losses, or just once if it has no loss. */
    needle_status (*view_cursor)(void *context, int64_t view_id, const needle__view_cursor *cursor,
                                 needle_error *err);
    /* If false, each part's `packing_keys` is left empty; those keys may be most of a catalog's bytes. */
    bool with_keys;
    bool every_part; /* whether to receive the unchanged live parts too */
} needle__catalog_follower;

/* Identifies a commit. The random nonce tells it from a commit with the same number in a copy of the
 * catalog. */
typedef struct {
    uint64_t seq;
    int64_t nonce;
    int64_t ms;
} needle__catalog_point;

/* Gives the follower everything that changed after *point, tables first, from one consistent read. It then
 * moves *point to the newest commit. It works from any commit, whatever garbage collection has deleted, and
 * from 0 it reads only the live state. It returns NEEDLE_ESTALE if the catalog's history lacks *point, or if
 * the store has moved. */
needle_status needle__catalog_follow(needle__catalog *catalog, needle__catalog_point *point,
                                     const needle__catalog_follower *follower, const needle__control *control,
                                     needle_error *err);

#endif
