/* TOP */
#ifndef NEEDLE_CATALOG_HANDLE_H
#define NEEDLE_CATALOG_HANDLE_H

#include <pthread.h>
#include <stdatomic.h>

#include "catalog/db.h"
#include "catalog/fwd.h"
#include "store/store.h"

struct needle__catalog {
    char *address; /* a Postgres URI, or the path of the SQLite file */
    char *folder;  /* NULL on Postgres */
    bool creating;
    char *store;
    char *id;
    needle_store *objects;
    _Atomic uint64_t passed_ns; /* when it was last found to own its store; see fence.h */
    atomic_bool unrecorded;     /* the record of a commit has been put off */
    /* On SQLite, a shared mapping that holds the number of the last commit that was begun. It lets a reader
     * see that nothing has changed without a query. NULL if the folder does not allow it. */
    _Atomic uint64_t *begun;
    bool begun_writable;

    pthread_mutex_t lock; /* guards the pool */
    pthread_cond_t freed;
    needle__db *idle;
    size_t connections;
    size_t busy;
    needle__catalog *next_watched; /* see forks.h */

    _Atomic uint64_t commits;
    _Atomic uint64_t conflicts;
};

/* What follows "folder/" in `path`; NULL if that lies elsewhere. */
const char *needle__catalog_handle_path_below(const char *folder, const char *path);

/* A store as the catalog holds it: one inside the catalog's folder is relative, and so moves with it. */
const char *needle__catalog_handle_spell_store(const needle__catalog *catalog, const char *store);

/* Fails if these columns of needle_lake show that the catalog was upgraded, or its store moved, since it was
 * opened. */
needle_status needle__catalog_handle_check_current(const needle__catalog *catalog, needle__db_value version,
                                                   needle__db_value store, needle_error *err);

/* The store inside a catalog's folder, which the catalog spells "". */
#define NEEDLE__USUAL_STORE "data"

#endif
