/* What the jobs of upkeep share: which tables they work on, and commits that only hide rows. */
#ifndef NEEDLE_LAKE_MAINTENANCE_UPKEEP_H
#define NEEDLE_LAKE_MAINTENANCE_UPKEEP_H

#include "index/format/posting.h"
#include "lake/state/lake.h"

/* Checks the lake, clears *report if there is one, and makes the job start from the newest state. */
needle_status needle__upkeep_begin(needle_lake *lake, char **report, needle_error *err);

/* Ends a job whose report is `json`, which is released. */
needle_status needle__upkeep_end(needle_status st, needle__buf *json, char **report, needle_error *err);

/* Whether a failure to read may be the fault of one part, so that a job can go on with the others. */
bool needle__blames_a_part(needle_status st);

/* The same, or an I/O error, which is a part's fault only if it names the part. */
bool needle__may_be_damage(needle_status st);

/* Appends an item of a report's `problems`. */
void needle__upkeep_note_problem(needle__buf *problems, const char *table, const needle_error *problem);

/* Ends a report with its `problems`, and releases those. */
void needle__upkeep_close_report(needle__buf *json, needle__buf *problems);

/* The pinned part that has this id; NULL if none. */
needle__live_part *needle__pinned_part(const needle__pinned *pinned, int64_t id);

typedef struct {
    int64_t *ids; /* the caller frees it, also after a failure */
    size_t count;
} needle__table_set;

/* The table of this name, its dead letters and their views, or with NULL every table. */
needle_status needle__table_set_find(needle_lake *lake, const char *name, needle__table_set *out,
                                     const needle__control *control, needle_error *err);

/* Pins the dead letters of a table, or leaves *out empty if it has none. */
needle_status needle__upkeep_pin_dead(const needle__pinned *source, const needle__part_filter *filter,
                                      needle__pinned *out, const needle__control *control, needle_error *err);

/* The rows that a search of a part found. Masks only widen, so the count of visible rows tells its state. */
typedef struct {
    int64_t part;
    uint64_t visible_rows;
    needle__row_ranges rows;
} needle__finding;

/* Parts to drop and masks to widen, gathered for one commit. {0} is empty. */
typedef struct {
    needle__arena arena;
    int64_t *dropped;
    size_t dropped_count, dropped_capacity;
    needle__mask *masks;
    size_t mask_count, mask_capacity;
    uint64_t rows;
    needle__finding *findings; /* the first `recalled` are from before a restart, in order */
    size_t finding_count, finding_capacity, recalled;
} needle__hiding;

needle_status needle__hide_part(needle__hiding *h, const needle__part *part, needle_error *err);

/* Hides a tenant's rows in a part, or with `lookup_key` only that key's. A part that is left with none is
 * dropped, and one that holds no other tenant is dropped without being opened. If the side object is damaged,
 * the rows are looked for in the Parquet file. */
needle_status needle__hide_rows(needle__hiding *h, const needle__pinned *pinned, needle__live_part *part,
                                needle__bytes packing_key, const needle__bytes *lookup_key,
                                const needle__control *control, needle_error *err);

/* `commit` gives the rest of the commit. */
needle_status needle__hiding_commit(needle__hiding *h, needle_lake *lake, needle__commit commit,
                                    uint64_t *seq, const needle__control *control, needle_error *err);

/* Empties it for another attempt to hide the same one key, which opens only the parts that have changed. */
void needle__hiding_restart(needle__hiding *h);
void needle__hiding_release(needle__hiding *h);

#endif
