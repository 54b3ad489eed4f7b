/* The members of an open catalog. Only the files of this folder use them. */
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
    _Atomic uint64_t passed_ns; /* when the catalog was last found to own its store; see fence.h */
    atomic_bool unrecorded;     /* a commit has yet to be recorded in the owner marker */
    /* On SQLite, this is a shared mapping of the sequence number of the last commit that was begun. A reader
     * can see from it, without a query, that nothing has changed. It is NULL if the folder does not allow the
     * mapping. */
    _Atomic uint64_t *begun;
    bool begun_writable;

    pthread_mutex_t lock; /* guards the connection pool, from here to `busy` */
    pthread_cond_t freed;
    needle__db *idle;
    size_t connections;
    size_t busy;
    needle__catalog *next_watched; /* see forks.h */

    _Atomic uint64_t commits;
    _Atomic uint64_t conflicts;
};

/* Returns a store's URI as the catalog stores it. A store inside the catalog's folder gets a relative path,
 * so that the two can be moved together. */
const char *needle__catalog_handle_spell_store(const needle__catalog *catalog, const char *store);

/* Fails if the catalog has been upgraded, or its store has moved, since the catalog was opened. `version` and
 * `store` are those columns of the table needle_lake. */
needle_status needle__catalog_handle_check_current(const needle__catalog *catalog, needle__db_value version,
                                                   needle__db_value store, needle_error *err);

/* The store inside a catalog's folder, which the catalog spells "". */
#define NEEDLE__USUAL_STORE "data"

#endif
