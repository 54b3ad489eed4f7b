/* Finds which delete files apply to which data file, as the specification's "Scan Planning" defines it.
 *
 * Delete files that have the same scope, kind and equality columns form a group, in which the newest comes
 * first. The files that apply to a data file are then the first members of a few groups, and they are
 * found without visiting each member. */
#ifndef NEEDLE_SOURCE_ICEBERG_DELETE_INDEX_H
#define NEEDLE_SOURCE_ICEBERG_DELETE_INDEX_H

#include "source/iceberg/live_files.h"

typedef enum { NEEDLE__ICE_ONE_FILE, NEEDLE__ICE_ONE_PARTITION, NEEDLE__ICE_WHOLE_TABLE } needle__ice_scope;

typedef struct {
    const needle__ice_entry *entry;
    needle__ice_scope scope;
    needle__bytes key; /* the data file's path, or the partition */
    uint64_t digest;   /* of this member and the newer ones of its group */
} needle__ice_delete;

typedef struct {
    const needle__ice_delete *members;
    size_t count;
    size_t needed; /* how many apply to some live file; the older ones are never opened */
} needle__ice_group;

typedef struct {
    needle__ice_delete *deletes;
    needle__ice_group *groups;
    size_t group_count;
} needle__ice_delete_index;

/* Release `out` after a failure too. */
needle_status needle__ice_delete_index_init(needle__ice_delete_index *out, const needle__ice_metadata *table,
                                            const needle__ice_live_files *files, needle_error *err);
void needle__ice_delete_index_release(needle__ice_delete_index *delete_index);

/* The first `count` members of `group`, at least one, apply. */
typedef needle_status (*needle__ice_match_fn)(void *context, needle__ice_group *group, size_t count,
                                              needle_error *err);

/* Visits all that applies to a data file. */
needle_status needle__ice_match(const needle__ice_delete_index *delete_index, const needle__ice_entry *data,
                                needle__ice_match_fn visit, void *context, needle_error *err);

/* Digests all that applies to a data file, 0 for nothing, and raises each group's `needed`. */
needle_status needle__ice_match_digest(needle__ice_delete_index *delete_index, const needle__ice_entry *data,
                                       uint64_t *out, needle_error *err);

#endif
