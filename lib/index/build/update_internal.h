/* The inside of an update, for the files of this folder.
 *
 * Every writer follows one course. It starts from the published snapshot, edits a draft of the fragments and
 * their marks, perhaps adds a fragment, and publishes. Objects carry the generation that they were written
 * for, so once that is published, any that its registry does not name can never be needed, and is swept. */
#ifndef NEEDLE_INDEX_BUILD_UPDATE_INTERNAL_H
#define NEEDLE_INDEX_BUILD_UPDATE_INTERNAL_H

#include "index/build/fragment_builder.h"
#include "index/read/snapshot_internal.h"

/* A fragment of the draft. */
typedef struct {
    needle__fragment_ref ref;
    needle__fragment *fragment;
    needle__mark *marks; /* one for each file */
} needle__draft_fragment;

typedef struct needle__update needle__update;

struct needle__update {
    needle__job job;
    needle__index_root *index_root;
    needle__arena arena;
    uint64_t started_ns;
    uint64_t checkpoint_ns;    /* of scanning, before the first checkpoint */
    const char *fragment_name; /* the caller's, or NULL */
    needle_index_spec given;
    int lock; /* -1: none is held */
    bool made_root;
    bool amended;          /* the settings or the data differ from the base's */
    bool rescan;           /* under the new settings, no file's postings can be kept */
    bool epoch_unit_given; /* in this run, and not only remembered */
    bool same_files;       /* no file joins or leaves, so the schema stays */
    bool alone;            /* it scans by itself, not in shares */

    needle__snapshot *base; /* NULL for a new index */
    needle__snapshot *published;
    needle__registry next; /* publishing fills in its totals and objects */
    needle__indexing_rules rules;
    needle__bytes data; /* where the files came from: a series of strings */
    needle__bytes memo;
    needle__draft_fragment *members; /* with room for one more */
    size_t member_count;
    needle__fragment *added;
    needle__ref unpublished[2]; /* a fragment and a state, to remove on closing if their ids are set */
    needle__buf borrowed;       /* pointers to free on closing */

    pthread_mutex_t indexers_lock; /* guards the builder of feeds, and their count */
    needle__builder *builder;
    uint64_t indexer_count;
};

#define needle__update_lost(update, err)                                                             \
    needle__fail((err), NEEDLE_ECONFLICT, "another writer changed the index at %s first; try again", \
                 (update)->index_root->root)

#endif
