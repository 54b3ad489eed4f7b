/* Running SQL on a catalog: its pool of connections, and transactions that are tried again when they can be.
 */
#ifndef NEEDLE_CATALOG_TRANSACTION_H
#define NEEDLE_CATALOG_TRANSACTION_H

#include <pthread.h>

#include "catalog/db.h"
#include "catalog/owner_marker.h"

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

typedef enum {
    NEEDLE__ONE_STATEMENT, /* needs no BEGIN; if it writes, it must be harmless to repeat */
    NEEDLE__READING,       /* sees one state throughout */
    NEEDLE__WRITING,       /* only if the catalog owns its store; see fence.h */
    NEEDLE__WRITING_UNFENCED
} needle__transaction_kind;

/* It may be run several times, also after a run whose COMMIT took effect but whose reply was lost. */
typedef needle_status (*needle__transaction_fn)(void *context, needle__db *db, needle_error *err);

/* Commits if `body` succeeds. NEEDLE_EUNAVAILABLE once passing faults have lasted too long. */
needle_status needle__catalog_transact(needle__catalog *catalog, needle__transaction_kind kind,
                                       needle__transaction_fn body, void *context,
                                       const needle__control *control, needle_error *err);

/* A transaction of one statement. `rows`, which may be NULL, counts those that it returned or changed. */
needle_status needle__catalog_run(needle__catalog *catalog, needle__transaction_kind kind,
                                  const needle__statement *statement, uint64_t *rows,
                                  const needle__control *control, needle_error *err);

/* Reads the lake's id and store into the handle. */
needle_status needle__catalog_identify(needle__catalog *catalog, needle_error *err);

/* What follows "folder/" in `path`; NULL if that lies elsewhere. */
const char *needle__path_below(const char *folder, const char *path);

/* A store as the catalog holds it: one inside the catalog's folder is relative, and so moves with it. */
const char *needle__catalog_spell_store(const needle__catalog *catalog, const char *store);

/* Fails if these columns of needle_lake show that the catalog was upgraded, or its store moved, since it was
 * opened. */
needle_status needle__catalog_check_current(const needle__catalog *catalog, needle__db_value version,
                                            needle__db_value store, needle_error *err);

/* Closes the idle connections. */
void needle__catalog_disconnect(needle__catalog *catalog);

/* The commit that a writing transaction is making. */
typedef struct {
    uint64_t seq;
    int64_t ms;
    int64_t last_part; /* the id before the first that it may give */
} needle__head;

/* Takes the next number, and with it the lock that puts commits in order, and ids for `new_parts`. If a
 * commit has this id already, sets *repeated and that one's number instead; the body must then return
 * NEEDLE__ROLL_BACK. */
needle_status needle__commit_begin(needle__catalog *catalog, needle__db *db, const char *id, const char *kind,
                                   int64_t table_id, size_t new_parts, needle__head *head, bool *repeated,
                                   needle_error *err);

/* From a body: undo the transaction, and succeed. */
#define NEEDLE__ROLL_BACK ((needle_status)30)

/* Makes or upgrades the schema, under a lock, inside a writing transaction. */
needle_status needle__catalog_migrate(needle__db *db, needle_error *err);

/* 0 if there is no catalog. NEEDLE_EVERSION for one that is newer than this release. */
needle_status needle__catalog_version(needle__db *db, int64_t *version, needle_error *err);
int64_t needle__catalog_newest_version(void);

#endif
