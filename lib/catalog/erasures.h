/* TOP */
#ifndef NEEDLE_CATALOG_ERASURES_H
#define NEEDLE_CATALOG_ERASURES_H

#include "catalog/records.h"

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
needle_status needle__erasure_note_damage(needle__records r, const char *name, bool *live, needle_error *err);

/* The names of the parts with that record which an erasure waits for: those that it needs rewritten, and
 * those in a partition where a view is to be computed again. */
needle_status needle__erasure_damaged_parts(needle__records r, uint64_t id, const char ***out, size_t *count,
                                            needle_error *err);

/* Whether needle__erasure_scrub() does anything. Postgres decides itself when deleted rows go. */
bool needle__erasure_can_scrub(const needle__catalog *catalog);

/* On SQLite, leaves no deleted row in the file or its log. Sets *done to false if readers prevent that. */
needle_status needle__erasure_scrub(needle__records r, bool *done, needle_error *err);

#endif
