/* The catalog's records of erasures, damage, retention periods, garbage and uploads. Lists live in the arena.
 */
#ifndef NEEDLE_CATALOG_UPKEEP_H
#define NEEDLE_CATALOG_UPKEEP_H

#include "catalog/catalog.h"

/* What most of these take. */
typedef struct {
    needle__catalog *catalog;
    needle__arena *arena;
    const needle__control *control;
} needle__records;

typedef struct {
    int64_t table_id;
    int64_t dead_table_id; /* 0: none */
    uint64_t rows;
    /* For a whole namespace, whose settings go too; `data` NULL otherwise. */
    needle_text namespace_id;
    needle__bytes packing_key;
} needle__erasure_note;

/* A needle__commit's `also`, with a needle__erasure_note as its context. */
needle_status needle__erasure_record(void *note, struct needle__db *db, uint64_t seq, int64_t ms,
                                     needle_error *err);

typedef struct {
    uint64_t id;
    int64_t table_id, dead_table_id;
    uint64_t rows;
    int64_t hidden_ms, rewritten_ms, destroyed_ms; /* as recorded; 0: not yet */
    /* What may still hold its rows. */
    uint64_t masked_parts;
    uint64_t garbage_parts;
    uint64_t last_removal_seq; /* among that garbage */
    int64_t last_removal_ms;
    uint64_t uploads;
    uint64_t view_partitions; /* that have yet to be computed again */
} needle__erasure;

/* The one of this id, if there is one; with 0, all that are not recorded as destroyed. */
needle_status needle__erasures_list(needle__records r, uint64_t id, needle__erasure **out, size_t *count,
                                    needle_error *err);

/* Records each time that is not 0, unless it has been. It notes no destruction while an upload may hold the
 * rows, as one can that a slow rewrite began after the erasure was listed. `noted` may be NULL. */
needle_status needle__erasure_note_times(needle__records r, uint64_t id, int64_t rewritten_ms,
                                         int64_t destroyed_ms, bool *noted, needle_error *err);

/* Records that upkeep could not read a part. The record goes when the part does. */
needle_status needle__part_mark_damaged(needle__records r, const char *name, bool *live, needle_error *err);

/* The names of the parts with that record which an erasure waits for: those that it needs rewritten, and
 * those in a partition where a view is to be computed again. */
needle_status needle__erasure_damaged_parts(needle__records r, uint64_t id, const char ***out, size_t *count,
                                            needle_error *err);

/* A needle__commit's `also`, with the needle__part of a view that it removes as its context: records a loss
 * of all that part's keys. See view_records.h. */
needle_status needle__results_record_loss(void *part, struct needle__db *db, uint64_t seq, int64_t ms,
                                          needle_error *err);

/* Whether needle__catalog_scrub() does anything. Postgres decides itself when deleted rows go. */
bool needle__catalog_can_scrub(const needle__catalog *catalog);

/* On SQLite, leaves no deleted row in the file or its log. Sets *done to false if readers prevent that. */
needle_status needle__catalog_scrub(needle__records r, bool *done, needle_error *err);

typedef struct {
    needle__bytes packing_key;
    int64_t keep_ms; /* 0: as the table */
} needle__retention;

needle_status needle__retention_set(needle__records r, int64_t table_id, needle__retention retention,
                                    needle_error *err);

/* A page of them in order of key, after `after` unless that is NULL; none at the end. */
needle_status needle__retention_list(needle__records r, int64_t table_id, const needle__bytes *after,
                                     needle__retention **out, size_t *count, needle_error *err);

typedef struct {
    const char *name;
    uint64_t seq;
    int64_t stalled_ms; /* since when it has had a commit to read, and not moved; 0: it has none */
} needle__cursor_hold;

needle_status needle__cursor_holds(needle__records r, needle__cursor_hold **out, size_t *count,
                                   needle_error *err);

/* Drops a cursor, unless it has moved. */
needle_status needle__cursor_expire(needle__records r, const needle__cursor_hold *cursor, bool *dropped,
                                    needle_error *err);

typedef struct {
    int64_t part_id;
    const char *name;
    uint64_t bytes;
    uint64_t removed_seq;
    int64_t removed_ms;
} needle__garbage;

/* A page of removed parts in order of id, after that one; none at the end. */
needle_status needle__garbage_list(needle__records r, int64_t after, needle__garbage **out, size_t *count,
                                   needle_error *err);

/* Forgets removed parts whose objects have been deleted. */
needle_status needle__garbage_forget(needle__records r, const needle__garbage *parts, size_t count,
                                     needle_error *err);

typedef enum {
    NEEDLE__UPLOAD_OPEN = 0,
    NEEDLE__UPLOAD_CONDEMNED = 1,
    NEEDLE__UPLOAD_SWEPT = 2
} needle__upload_state;

typedef struct {
    const char *name;
    const char *writer;
    int64_t active_ms; /* of its writer's newest intent */
    needle__upload_state state;
} needle__upload_record;

needle_status needle__uploads_list(needle__records r, needle__upload_record **out, size_t *count,
                                   needle_error *err);

/* *found is false if the intent is gone, because its part was committed meanwhile. */
needle_status needle__upload_mark(needle__records r, const char *name, needle__upload_state state,
                                  bool *found, needle_error *err);

/* The name of every part that is live, removed or being uploaded, from one state. */
needle_status needle__part_names(needle__records r, const char ***out, size_t *count, needle_error *err);

typedef struct {
    uint64_t garbage_parts, garbage_bytes;
    uint64_t pending_erasures;
    int64_t oldest_erasure_ms;
    uint64_t written_bytes, rewritten_bytes; /* in recent commits; the first includes the second */
} needle__upkeep_totals;

needle_status needle__upkeep_totals_read(needle__records r, needle__upkeep_totals *out, needle_error *err);

#endif
