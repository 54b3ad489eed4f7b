/* Reads and writes the owner marker, a small JSON object at the top of a lake's store. The marker says which
 * lake the store serves, which catalog owns the store, and the last commit that the owner has recorded.
 * fence.h explains its use. */
#ifndef NEEDLE_CATALOG_OWNER_MARKER_H
#define NEEDLE_CATALOG_OWNER_MARKER_H

#include "catalog/commit_id.h"
#include "store/store.h"

/* Hashes and nonces are shifted down to 53 bits, which any program that handles JSON keeps exact. */
enum { NEEDLE__MARKER_SHIFT = 11 };

/* Two hashes tell a catalog from its copies. A match of either hash is enough. */
typedef struct {
    /* A hash of the identity of the folder or SQL table, which survives a rename and a failover. */
    int64_t instance;
    /* A hash of the machine or cluster and the catalog's name there, which survives a restore in place. */
    int64_t address;
} needle__catalog_place;

typedef struct {
    bool readable; /* if false, the object is damaged, and only `identity` is set */
    char lake[NEEDLE__COMMIT_ID_SIZE];
    bool owned; /* false in format 1, which names only the lake */
    needle__catalog_place owner;
    int64_t seq;   /* a commit that the owner has made; it may lag behind the owner's head */
    int64_t nonce; /* the nonce of that commit */
    needle__identity identity;
} needle__owner_marker;

/* `root` is the URI of the lake's store. Returns NEEDLE_ENOTFOUND if the store has no marker, and
 * NEEDLE_EVERSION if the marker's format is newer than this release. */
needle_status needle__owner_marker_read(needle_store *store, const char *root, needle__owner_marker *out,
                                        const needle__control *control, needle_error *err);

/* NEEDLE__PUT_IF_MATCH replaces the version that `marker->identity` names. */
needle_status needle__owner_marker_write(needle_store *store, const char *root,
                                         const needle__owner_marker *marker, needle__put_mode mode,
                                         const needle__control *control, needle_error *err);

/* The marker's name below the store. */
#define NEEDLE__LAKE_MARKER "_needle_lake.json"

#endif
