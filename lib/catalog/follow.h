/* TOP */
#ifndef NEEDLE_CATALOG_FOLLOW_H
#define NEEDLE_CATALOG_FOLLOW_H

#include "catalog/fwd.h"
#include "catalog/part.h"

/* How far a view has come in one partition; see view_records.h. */
typedef struct {
    int64_t partition;
    uint64_t seq;
    needle__bytes lost; /* packing keys, as in a part but in any order */
} needle__view_cursor;

/* Takes the difference between two states. Arguments live during the call. */
typedef struct {
    void *context;
    void (*start)(void *context); /* drop all that was given so far: the read begins, perhaps again */
    needle_status (*table)(void *context, int64_t id, const char *json,
                           needle_error *err); /* NULL: dropped */
    /* A part that is live in the new state, and was added or masked after the old; in order of id. */
    needle_status (*part)(void *context, const needle__part *part, needle_error *err);
    needle_status (*removed)(void *context, int64_t table_id, int64_t part, const char *name,
                             needle_error *err);
    /* A cursor that has changed, by view and partition: once with each of its losses, or once with none. */
    needle_status (*view_cursor)(void *context, int64_t view_id, const needle__view_cursor *cursor,
                                 needle_error *err);
    bool with_keys;  /* otherwise each part's `packing_keys`, which may be most of a catalog, is left empty */
    bool every_part; /* give the live parts that have not changed too */
} needle__catalog_follower;

/* A commit, as one history has it. */
typedef struct {
    uint64_t seq;
    int64_t nonce;
    int64_t ms;
} needle__catalog_point;

/* Gives all that changed after *point, tables first, from one consistent read, and moves *point to the commit
 * that it reaches. It works from any commit, whatever has been collected; from 0 it costs only the live
 * state. NEEDLE_ESTALE if the catalog's history lacks the commit, or its store has moved. */
needle_status needle__catalog_follow(needle__catalog *catalog, needle__catalog_point *point,
                                     const needle__catalog_follower *follower, const needle__control *control,
                                     needle_error *err);

#endif
