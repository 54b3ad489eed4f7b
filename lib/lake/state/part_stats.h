/* Part stats are what the catalog keeps of a part's keys and times, so that a lookup can rule the part out
 * without opening any object. This file builds and searches them.
 *
 * A *pair* is a packing key followed by a lookup key, each in canonical form after a varint of its size.
 * `first_key` and `last_key` are pairs. `packing_keys` lists every packing key in order: a varint of the
 * number of bytes that the key shares with the key before, and then the remaining bytes after their size.
 * `spans` has, for each row group, the first and last pair, and the lowest and highest time in ms as zigzag
 * varints. The catalog's version covers these encodings. */
#ifndef NEEDLE_LAKE_STATE_PART_STATS_H
#define NEEDLE_LAKE_STATE_PART_STATS_H

#include "catalog/part.h"
#include "column/column.h"

enum { NEEDLE__SPAN_ROWS = 1 << 17 }; /* the rows of a row group in a part */

typedef struct {
    needle__bytes packing;
    needle__bytes lookup; /* empty where the table's two keys are one column */
} needle__key_pair;

bool needle__part_stats_next_pair(needle__bytes *in, needle__key_pair *out);

/* Decodes the next key of a list of packing keys into `key`, which must start empty. Returns false at the end
 * of the list, or when out of memory, which sets `key->failed`. */
bool needle__part_stats_next_key(needle__bytes *list, needle__buf *key);

/* Whether the part holds the packing key. `scratch->failed` is set if memory ran out. */
bool needle__part_stats_holds(const needle__part *part, needle__bytes packing_key, needle__buf *scratch);

/* Whether some row group may hold the packing key, and the lookup key if one is given. Sets the bounds on the
 * times of those row groups. */
bool needle__part_stats_spans(const needle__part *part, needle__bytes packing_key,
                              const needle__bytes *lookup_key, int64_t *min_ms, int64_t *max_ms);

/* Builds the stats from sorted rows as they are written. {0} is empty. */
typedef struct {
    uint64_t rows;
    int64_t min_ms, max_ms;
    int64_t span_min_ms, span_max_ms;
    bool null_times;
    needle__buf first;
    needle__buf last;
    needle__buf packing_keys;
    needle__buf previous_key;
    needle__buf spans;
    needle__buf scratch;
} needle__part_stats;

/* `lookup` and `times` may be NULL. */
needle_status needle__part_stats_add(needle__part_stats *s, const needle__column *packing,
                                     const needle__column *lookup, const needle__column *times,
                                     needle_error *err);

/* Fills the part's rows, times and keys, which live in `arena`. */
needle_status needle__part_stats_finish(needle__part_stats *s, needle__arena *arena, needle__part *part,
                                        needle_error *err);
void needle__part_stats_release(needle__part_stats *s);

/* Converts a time that is not null to milliseconds since 1970, rounded down. */
int64_t needle__part_stats_time_ms(const needle__column *times, size_t row);

#endif
