/* Finding the postings of keys in every fragment of a snapshot. The postings come as they are stored, so
 * they include dropped files and masked rows. find.h removes those. */
#ifndef NEEDLE_INDEX_READ_PROBE_H
#define NEEDLE_INDEX_READ_PROBE_H

#include "index/read/snapshot_internal.h"

/* A posting that a probe found. */
typedef struct {
    size_t key; /* the key's position among those asked for */
    size_t fragment;
    needle__posting posting;
    bool unconfirmed; /* only the key's digest has matched */
} needle__found;

typedef struct {
    needle__found *items; /* by key, fragment and file; the caller frees it, also after a failure */
    size_t count, capacity;
} needle__found_list;

/* Sorts postings by fragment and file, whatever their keys. */
void needle__probe_sort(needle__found_list *found);

/* In sorted postings, the position after the last one of the file at position `first`. */
size_t needle__probe_end_of_file(const needle__found_list *found, size_t first);

needle_status needle__snapshot_probe(const needle__snapshot *snapshot, size_t table,
                                     const needle__bytes *keys, size_t key_count, needle__found_list *out,
                                     const needle__control *control, needle_error *err);

/* Probes all keys in an interval as if they were one key, which has no covering values. */
needle_status needle__snapshot_probe_range(const needle__snapshot *snapshot, size_t table,
                                           const needle__key_interval *interval, needle__found_list *out,
                                           const needle__control *control, needle_error *err);

#endif
