/* The object at the top of a lake's store that says which lake it serves, which catalog owns it, and how far
 * that catalog had come. */
#ifndef NEEDLE_CATALOG_OWNER_MARKER_H
#define NEEDLE_CATALOG_OWNER_MARKER_H

#include "catalog/commit_id.h"
#include "store/store.h"

/* Hashes and nonces are shifted down to 53 bits, which any program that handles JSON keeps exact. */
enum { NEEDLE__MARKER_SHIFT = 11 };

/* What tells a catalog from its copies. Both are hashes, and one that matches is enough. */
typedef struct {
    int64_t instance; /* of the folder or table itself: it lasts through a rename, and a failover */
    int64_t address;  /* of its machine or cluster, and its name there: it lasts through a restore in place */
} needle__catalog_place;

typedef struct {
    bool readable; /* otherwise the object is damaged, and only `identity` is set */
    char lake[NEEDLE__COMMIT_ID_SIZE];
    bool owned; /* false in format 1, which names only the lake */
    needle__catalog_place owner;
    int64_t seq;   /* a commit that the owner has made; never ahead of it, but it may lag */
    int64_t nonce; /* of that commit */
    needle__identity identity;
} needle__owner_marker;

/* `root` is the URI of the lake's store. NEEDLE_ENOTFOUND if it has no marker; NEEDLE_EVERSION. */
needle_status needle__owner_marker_read(needle_store *store, const char *root, needle__owner_marker *out,
                                        const needle__control *control, needle_error *err);

/* NEEDLE__PUT_IF_MATCH replaces the version that `marker->identity` names. */
needle_status needle__owner_marker_write(needle_store *store, const char *root,
                                         const needle__owner_marker *marker, needle__put_mode mode,
                                         const needle__control *control, needle_error *err);

/* The object at the top of a lake's store; see marker.h. */
#define NEEDLE__LAKE_MARKER "_needle_lake.json"

#endif
