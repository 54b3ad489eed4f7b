/* The live parts of one table, and a hash map from each packing key to the parts that hold it.
 *
 * Parts lie in slots in order of id. A removed part leaves a gap, until gaps are the majority. The map makes
 * planning a lookup cost the same however many parts there are. It is built only after several searches, so a
 * process that makes one lookup searches each part's stats instead. The caller holds the state's lock. */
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
    uint32_t older; /* the next older holder's index in `holders` plus 1; 0 ends the chain */
} needle__holder;

/* The map is probed linearly. A bucket contains its key's newest holder, so that one cache miss finds that
 * holder. */
typedef struct {
    uint64_t hash; /* the hash of a packing key; 0 marks an empty bucket */
    needle__holder newest;
} needle__live_parts_bucket;

typedef struct {
    needle__table_def *table;
    struct needle__view_cursors *view_cursors; /* set only for a view */
    needle__live_parts_slot *slots;
    size_t slot_count, slot_capacity;
    size_t gaps;
    /* This is a copy for one packing key, so every search finds all parts. */
    bool one_key;
    atomic_size_t searches;             /* how many searches were made without the map */
    needle__live_parts_bucket *buckets; /* NULL: no map yet */
    size_t bucket_count, key_count;
    needle__holder *holders;
    size_t holder_count, holder_capacity;
} needle__live_parts;

typedef struct {
    needle__live_part **items;
    size_t count, capacity;
} needle__part_list;

/* Adds or replaces a part, and takes over the caller's reference, also on failure. *replaced is the part that
 * had the same id, which the caller releases, or NULL. */
needle_status needle__live_parts_put(needle__live_parts *table_parts, needle__live_part *part,
                                     needle__live_part **replaced, needle_error *err);

/* Removes a part, and hands its reference to the caller. Returns NULL if there is no such part. */
needle__live_part *needle__live_parts_take(needle__live_parts *table_parts, int64_t id);

/* These say whether the map should be built before `searches` more searches, and build it. */
bool needle__live_parts_wants_map(const needle__live_parts *table_parts, size_t searches);
needle_status needle__live_parts_map(needle__live_parts *table_parts, needle_error *err);

/* Appends new references to the parts that hold a packing key, or to all parts if `packing_key` is NULL. They
 * are ordered by partition, sorted run and id. */
needle_status needle__live_parts_find(needle__live_parts *table_parts, const needle__bytes *packing_key,
                                      needle__part_list *out, needle_error *err);

/* Fills the empty `out` with the parts that needle__live_parts_find() would give. `out` must never be changed
 * afterwards. */
needle_status needle__live_parts_copy(needle__live_parts *table_parts, const needle__bytes *packing_key,
                                      needle__live_parts *out, needle_error *err);

void needle__live_parts_release(needle__live_parts *table_parts);

#endif
