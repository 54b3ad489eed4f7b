/* Commits, which are the only way to add, remove or mask parts. Concurrency is optimistic: a commit names the
 * state that it was planned from, and conflicts if what it touches has changed since. */
#ifndef NEEDLE_CATALOG_COMMIT_H
#define NEEDLE_CATALOG_COMMIT_H

#include "catalog/db.h"
#include "catalog/part.h"
#include "catalog/source_offset.h"

/* A commit is atomic. The parts that it adds may belong to other tables than `table_id`. */
typedef struct {
    /* Repeating an id that has landed in this table is harmless; NULL selects a random id. */
    const char *id;
    const char *kind; /* the reason: "ingest", "compact", "erase", "retention", "salvage", "view" or "user" */
    /* A digest of the commit's contents (lake/write/idempotency.h), or NULL. With a digest, repeating an id
     * is harmless only if the two digests agree from their last colon on. */
    const char *digest;
    int64_t table_id;
    /* The sequence number of the state that the commit was planned from. The commit conflicts if a part that
     * it removes or masks has been removed or masked since. With `exclusive`, it conflicts if any part of the
     * table has been added, removed or masked since. */
    uint64_t base_seq;
    bool exclusive;
    bool unmasked_only; /* the commit conflicts if a part that it removes has a mask, however old */
    /* Each part replaces its intent; the commit conflicts if garbage collection has swept that intent. */
    const needle__part *added;
    size_t added_count;
    const int64_t *removed;
    size_t removed_count;
    const needle__mask *masks;
    size_t mask_count;
    /* The commit conflicts unless each `epoch` and `from` is as stored. */
    const needle__source_offset *offsets;
    size_t offset_count;
    /* A cursor of the change feed to move, or NULL; the commit conflicts unless the cursor stands at
     * `cursor_from`. */
    const char *cursor;
    uint64_t cursor_from;
    uint64_t cursor_to;
    /* If set, this function runs more statements in the same transaction. It may be called more than once. */
    needle_status (*also)(void *context, struct needle__db *db, uint64_t seq, int64_t ms, needle_error *err);
    void *context;
} needle__commit;

typedef struct {
    uint64_t seq;
    bool repeated; /* an earlier commit with this id had landed, so nothing was changed */
} needle__commit_result;

/* Makes a commit. NEEDLE_ECONFLICT means that the commit certainly did not land. After a lost reply, the
 * function reconnects and looks for the commit's id. If that fails too, it returns NEEDLE_EUNAVAILABLE, and
 * the commit may have landed. */
needle_status needle__catalog_commit(needle__catalog *catalog, const needle__commit *commit,
                                     needle__commit_result *out, const needle__control *control,
                                     needle_error *err);

enum { NEEDLE__DIGEST_SIZE = 64 };

typedef struct {
    uint64_t seq;                     /* 0 if no such commit has landed */
    char digest[NEEDLE__DIGEST_SIZE]; /* empty if no digest was recorded */
} needle__commit_landed;

/* Finds the table's commit that has this id. */
needle_status needle__commit_find_landed(needle__catalog *catalog, int64_t table_id, const char *id,
                                         needle__commit_landed *out, const needle__control *control,
                                         needle_error *err);

/* Returns NEEDLE_EINVAL if the commit that has landed under the same id had other contents. */
needle_status needle__commit_check_repeat(const needle__commit *commit, const needle__commit_landed *landed,
                                          needle_error *err);

/* The commit that a writing transaction is making. */
typedef struct {
    uint64_t seq;
    int64_t ms;
    int64_t last_part; /* the commit's new parts get the ids after this one */
} needle__commit_head;

/* Begins a commit inside a writing transaction. It takes the next sequence number, the lock that puts commits
 * in order, and ids for `new_parts` parts. If a commit already has this id, it sets *repeated and gives that
 * commit's sequence number instead. The transaction's body must then return NEEDLE__ROLL_BACK. */
needle_status needle__commit_begin(needle__catalog *catalog, needle__db *db, const char *id, const char *kind,
                                   int64_t table_id, size_t new_parts, needle__commit_head *head,
                                   bool *repeated, needle_error *err);

#endif
