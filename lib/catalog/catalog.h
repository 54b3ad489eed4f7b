/* The catalog of a managed lake, on SQLite or Postgres. Every change to tables or parts is one commit, and
 * commits are numbered from 1 without a gap. Any number of threads may share a handle. What a function
 * returns lives in the arena that it is given. `control` may be NULL. */
#ifndef NEEDLE_CATALOG_CATALOG_H
#define NEEDLE_CATALOG_CATALOG_H

#include "base/row_ranges.h"
#include "catalog/table.h"
#include "store/store.h"

typedef struct needle__catalog needle__catalog;
struct needle__db;

#define NEEDLE__NULL_PARTITION INT64_MIN /* of rows whose time is null */

/* A Parquet file and its side object. Only its mask ever changes. */
typedef struct {
    int64_t id; /* given at its commit; rises with time */
    int64_t table_id;
    const char *name;  /* below the lake's store, without a suffix; it tells nothing of any key */
    int64_t partition; /* its first millisecond; 0 in a table that has one */
    int32_t level;
    /* The parts of one run and partition are disjoint, and in order of `place`. A run is named by a commit:
     * its own if this is left 0, or for a rewrite, that of its newest input. */
    uint64_t run;
    uint64_t place;
    uint64_t first_run; /* likewise, of its oldest input: its rows were committed from then up to `run` */
    uint64_t added_seq;
    int64_t added_ms;
    uint64_t rows;
    needle__identity identity;
    uint64_t side_bytes;
    uint64_t side_id;
    int64_t min_ms; /* rounded down; min_ms > max_ms if every time is null, or the table has none */
    int64_t max_ms;
    bool null_times;
    bool has_checksums; /* its file map has a checksum of every piece; false for the parts of release 0.1.0 */
    /* How many of the table's columns the file holds, and their highest field id; 0: not recorded. */
    uint32_t column_count;
    int32_t last_column_id;
    /* In the forms of lake/state/part_stats.h; opaque here. */
    needle__bytes first_key;
    needle__bytes last_key;
    needle__bytes packing_keys;
    needle__bytes spans;
    const needle__row_range *mask; /* hidden rows */
    size_t mask_count;
} needle__part;

static inline uint64_t needle__part_visible_rows(const needle__part *part)
{
    uint64_t rows = part->rows;
    for (size_t i = 0; i < part->mask_count; i++)
        rows -= part->mask[i].count;
    return rows;
}

typedef struct {
    int64_t part;
    const needle__row_range *runs; /* the whole new mask */
    size_t run_count;
    needle__bytes tenants; /* whose rows it newly hides, as `packing_keys` in any order; empty: any */
} needle__mask;

/* How far a table has read one partition of a source, such as a Kafka topic. */
typedef struct {
    const char *source;
    int32_t partition;
    int64_t epoch; /* rises each time that a worker claims the partition */
    int64_t from;  /* the next offset as stored now; -1: none yet */
    int64_t to;
    int64_t last_offset; /* of the last event before `to`; -1: not known */
    int64_t last_mark;   /* by which that event is recognized */
} needle__offset;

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
    const needle__offset *offsets; /* each conflicts unless its `epoch` and `from` are as stored */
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

enum { NEEDLE__COMMIT_ID_SIZE = 33 };
needle_status needle__commit_random_id(char *out, needle_error *err);

enum { NEEDLE__DIGEST_SIZE = 64 };

typedef struct {
    uint64_t seq;                     /* 0: none has landed */
    char digest[NEEDLE__DIGEST_SIZE]; /* "": none was recorded */
} needle__landed;

/* The table's commit that has this id. */
needle_status needle__catalog_landed(needle__catalog *catalog, int64_t table_id, const char *id,
                                     needle__landed *out, const needle__control *control, needle_error *err);

/* NEEDLE_EINVAL if the commit that has landed under its id held something else. */
needle_status needle__commit_check_repeat(const needle__commit *commit, const needle__landed *landed,
                                          needle_error *err);

/* `location` is a folder, or a postgres:// or postgresql:// URI. `objects` reaches the lake's store, and must
 * outlive the catalog. */
needle_status needle__catalog_open(const char *location, needle_store *objects, needle__catalog **out,
                                   needle_error *err);
void needle__catalog_close(needle__catalog *catalog); /* accepts NULL */

/* Opens a catalog, making it first if there is none. `store` is normalized; NULL: inside the catalog's
 * folder. */
needle_status needle__catalog_create(const char *location, needle_store *objects, const char *store,
                                     bool *created, needle__catalog **out, needle_error *err);

/* The object at the top of a lake's store; see marker.h. */
#define NEEDLE__LAKE_MARKER "_needle_lake.json"

/* NEEDLE_ESTOREACCESS unless this catalog owns its store, as every write also finds. Call it between reading
 * what is to be deleted and deleting it: it records the newest commit in the store. */
needle_status needle__catalog_confirm_owner(needle__catalog *catalog, const needle__control *control,
                                            needle_error *err);

/* The same at most once a second, for a long run of deletions that began with the call above, or to
 * refuse work before it starts. */
needle_status needle__catalog_recheck_owner(needle__catalog *catalog, const needle__control *control,
                                            needle_error *err);

/* The normalized URI below which all of the lake's objects lie, and the lake's random id. */
const char *needle__catalog_store(const needle__catalog *catalog);
const char *needle__catalog_id(const needle__catalog *catalog);

/* Whether the catalog is a round trip away, and has connections to spare for the next call. */
bool needle__catalog_can_overlap(needle__catalog *catalog);

/* Asks for the newest commit, and runs `work` at most once while the question travels. `work` holds a
 * connection up, so it must be short, and must not use the catalog. */
needle_status needle__catalog_head_during(needle__catalog *catalog, void (*work)(void *context),
                                          void *context, uint64_t *head, const needle__control *control,
                                          needle_error *err);

/* Whether a commit after `seq` may have landed. Every lookup asks, so it is as cheap as it can be. */
needle_status needle__catalog_changed(needle__catalog *catalog, uint64_t seq, bool *changed,
                                      const needle__control *control, needle_error *err);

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

/* The logical tables given to a namespace, which is text as needle__key_format() spells it. */
needle_status needle__catalog_logical_tables(needle__catalog *catalog, needle_text namespace_id,
                                             needle__arena *arena, needle__logical_table **out, size_t *count,
                                             const needle__control *control, needle_error *err);

typedef struct {
    const char *name; /* of a part */
    int64_t table_id;
    uint64_t base_seq;  /* the state that its rows were read from; 0: they are new */
    const char *writer; /* as lake/write/writer_id.h makes it */
} needle__intent;

/* Records, durably, that the objects of a part are about to be uploaded. */
needle_status needle__catalog_intend(needle__catalog *catalog, const needle__intent *intent,
                                     const needle__control *control, needle_error *err);

/* Withdraws an intent, once its objects are gone. */
needle_status needle__catalog_retract(needle__catalog *catalog, const char *name,
                                      const needle__control *control, needle_error *err);

/* Takes a partition of a source over, which fences every earlier claim. Sets all from `epoch` on, but `to`.
 */
needle_status needle__catalog_claim(needle__catalog *catalog, int64_t table_id, needle__offset *offset,
                                    const needle__control *control, needle_error *err);

#endif
