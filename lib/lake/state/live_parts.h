/* The live parts of one table, and which of them hold each packing key.
 *
 * Parts lie in order of id, and a removed one leaves a gap until gaps are the majority. The map from keys to
 * parts makes planning cost the same however many parts there are. It is built only once it is worth its
 * time, so a process that asks one question searches the parts' own summaries instead. The caller locks. */
#ifndef NEEDLE_LAKE_STATE_LIVE_PARTS_H
#define NEEDLE_LAKE_STATE_LIVE_PARTS_H

#include "catalog/table.h"
#include "lake/state/live_part.h"

typedef struct {
    int64_t id;
    needle__live_part *part; /* NULL: a gap */
} needle__live_parts_slot;

/* A part that holds a packing key. */
typedef struct {
    uint32_t slot;
    uint32_t older; /* the next in `holders`, counted from 1; 0 ends the chain */
} needle__holder;

/* The map is probed linearly, and has a key's newest holder in line, so that one cache miss finds it. */
typedef struct {
    uint64_t hash; /* of a packing key; 0: empty */
    needle__holder newest;
} needle__live_parts_bucket;

typedef struct {
    needle__table_def *table;
    struct needle__view_cursors *view_cursors; /* of a view */
    needle__live_parts_slot *slots;
    size_t slot_count, slot_capacity;
    size_t gaps;
    bool one_key;                       /* a copy for one packing key, so that every search finds all of it */
    atomic_size_t searches;             /* made without the map */
    needle__live_parts_bucket *buckets; /* NULL: no map yet */
    size_t bucket_count, key_count;
    needle__holder *holders;
    size_t holder_count, holder_capacity;
} needle__live_parts;

typedef struct {
    needle__live_part **items;
    size_t count, capacity;
} needle__part_list;

/* Takes a reference over, also on failure. *replaced is the part that had the same id, for the caller to
 * release; NULL if there was none. */
needle_status needle__live_parts_put(needle__live_parts *table_parts, needle__live_part *part,
                                     needle__live_part **replaced, needle_error *err);

/* Hands the roster's reference to the caller; NULL if it has no such part. */
needle__live_part *needle__live_parts_take(needle__live_parts *table_parts, int64_t id);

bool needle__live_parts_wants_map(const needle__live_parts *table_parts, size_t searches);
needle_status needle__live_parts_map(needle__live_parts *table_parts, needle_error *err);

/* Appends new references to the parts that hold a packing key, or with NULL to all, by partition and id. */
needle_status needle__live_parts_find(needle__live_parts *table_parts, const needle__bytes *packing_key,
                                      needle__part_list *out, needle_error *err);

/* Fills an empty roster, which is never changed afterwards, with what needle__live_parts_find() would give.
 */
needle_status needle__live_parts_copy(needle__live_parts *table_parts, const needle__bytes *packing_key,
                                      needle__live_parts *out, needle_error *err);

void needle__live_parts_release(needle__live_parts *table_parts);

#endif
