/* TOP */
#ifndef NEEDLE_CATALOG_COMMIT_H
#define NEEDLE_CATALOG_COMMIT_H

#include "catalog/db.h"
#include "catalog/part.h"
#include "catalog/source_offset.h"

/* All of it happens, or none. Added parts may be of other tables than its own. */
typedef struct {
    const char *id;   /* repeating one that has landed in this table is harmless; NULL: a random one */
    const char *kind; /* why: "ingest", "compact", "erase", "retention", "view", "user" */
    /* NULL, or what it holds, as lake/write/idempotency.h spells that. Repeating an id is then harmless only
     * if the digests agree from their last colon on. */
    const char *digest;
    int64_t table_id;
    /* The state that it was planned from. It conflicts if a part that it removes or masks has been removed or
     * masked since; with `exclusive`, if any part of the table has been added, removed or masked. */
    uint64_t base_seq;
    bool exclusive;
    bool unmasked_only;        /* it conflicts if a part that it removes has a mask, however old */
    const needle__part *added; /* each takes over its intent, and conflicts if that has been swept */
    size_t added_count;
    const int64_t *removed;
    size_t removed_count;
    const needle__mask *masks;
    size_t mask_count;
    const needle__source_offset *offsets; /* each conflicts unless its `epoch` and `from` are as stored */
    size_t offset_count;
    const char *cursor; /* NULL, or one to move; it conflicts unless that stands at `cursor_from` */
    uint64_t cursor_from;
    uint64_t cursor_to;
    /* NULL, or more statements for the same transaction. It may run more than once. */
    needle_status (*also)(void *context, struct needle__db *db, uint64_t seq, int64_t ms, needle_error *err);
    void *context;
} needle__commit;

typedef struct {
    uint64_t seq;
    bool repeated; /* an earlier call with this id had landed, and this one changed nothing */
} needle__commit_result;

/* NEEDLE_ECONFLICT if it certainly did not land. After a lost reply it reconnects and looks for the id; if
 * even that fails, NEEDLE_EUNAVAILABLE, and the commit may have landed. */
needle_status needle__catalog_commit(needle__catalog *catalog, const needle__commit *commit,
                                     needle__commit_result *out, const needle__control *control,
                                     needle_error *err);

enum { NEEDLE__DIGEST_SIZE = 64 };

typedef struct {
    uint64_t seq;                     /* 0: none has landed */
    char digest[NEEDLE__DIGEST_SIZE]; /* "": none was recorded */
} needle__commit_landed;

/* The table's commit that has this id. */
needle_status needle__commit_find_landed(needle__catalog *catalog, int64_t table_id, const char *id,
                                         needle__commit_landed *out, const needle__control *control,
                                         needle_error *err);

/* NEEDLE_EINVAL if the commit that has landed under its id held something else. */
needle_status needle__commit_check_repeat(const needle__commit *commit, const needle__commit_landed *landed,
                                          needle_error *err);

/* The commit that a writing transaction is making. */
typedef struct {
    uint64_t seq;
    int64_t ms;
    int64_t last_part; /* the id before the first that it may give */
} needle__commit_head;

/* Takes the next number, and with it the lock that puts commits in order, and ids for `new_parts`. If a
 * commit has this id already, sets *repeated and that one's number instead; the body must then return
 * NEEDLE__ROLL_BACK. */
needle_status needle__commit_begin(needle__catalog *catalog, needle__db *db, const char *id, const char *kind,
                                   int64_t table_id, size_t new_parts, needle__commit_head *head,
                                   bool *repeated, needle_error *err);

#endif
