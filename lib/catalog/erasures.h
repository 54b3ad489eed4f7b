/* The catalog's records of erasures, from which receipts are written. A record names no key, so it counts
 * everything that could still hold the erased rows. */
#ifndef NEEDLE_CATALOG_ERASURES_H
#define NEEDLE_CATALOG_ERASURES_H

#include "catalog/records.h"

typedef struct {
    int64_t table_id;
    int64_t dead_table_id; /* the table of dead letters; 0 if there is none */
    uint64_t rows;
    /* These are set when a whole namespace is erased, whose logical tables and retention period are then
     * deleted too. Otherwise `namespace_id.data` is NULL. */
    needle_text namespace_id;
    needle__bytes packing_key;
} needle__erasure_note;

/* Records an erasure. Pass it as a commit's `also`, with a needle__erasure_note as the context. */
needle_status needle__erasure_record(void *note, struct needle__db *db, uint64_t seq, int64_t ms,
                                     needle_error *err);

typedef struct {
    uint64_t id;
    int64_t table_id, dead_table_id;
    uint64_t rows;
    int64_t hidden_ms, rewritten_ms, destroyed_ms; /* as recorded; 0 if the stage has not been reached */
    /* The rest counts what may still hold the erased rows. */
    uint64_t masked_parts;
    uint64_t garbage_parts;
    uint64_t last_removal_seq; /* the newest removal among the garbage parts */
    int64_t last_removal_ms;
    uint64_t uploads;
    uint64_t view_partitions; /* partitions of views that have yet to be recomputed */
} needle__erasure;

/* Lists the erasure of this id, if it exists. With an id of 0, it lists every erasure that is not recorded as
 * destroyed. */
needle_status needle__erasures_list(needle__records r, uint64_t id, needle__erasure **out, size_t *count,
                                    needle_error *err);

/* Gives a number that rises whenever an erasure is begun or is recorded as destroyed. It is 0 before the
 * first.
 */
needle_status needle__erasures_progress(needle__records r, uint64_t *out, needle_error *err);

/* Records each of the two times, unless it is 0 or has been recorded before. Destruction is not recorded
 * while an upload may hold the rows, since a slow rewrite may have begun an upload after the erasure was
 * listed. `noted` may be NULL. */
needle_status needle__erasure_note_times(needle__records r, uint64_t id, int64_t rewritten_ms,
                                         int64_t destroyed_ms, bool *noted, needle_error *err);

/* Records that upkeep could not read a part. The record is deleted with the part. */
needle_status needle__erasure_note_damage(needle__records r, const char *name, bool *live, needle_error *err);

/* Lists the names of the damaged parts that an erasure waits for. Those are the parts that must be rewritten,
 * and the parts of a partition in which a view must be recomputed. */
needle_status needle__erasure_damaged_parts(needle__records r, uint64_t id, const char ***out, size_t *count,
                                            needle_error *err);

/* Whether needle__erasure_scrub() does anything. Postgres decides itself when deleted rows go. */
bool needle__erasure_can_scrub(const needle__catalog *catalog);

/* On SQLite, wipes deleted rows from the database file and its log. It sets *done to false if readers prevent
 * that. */
needle_status needle__erasure_scrub(needle__records r, bool *done, needle_error *err);

#endif
