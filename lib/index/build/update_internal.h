/* The members of an update, for the code that builds or maintains an index. update.h says what an update
 * is. */
#ifndef NEEDLE_INDEX_BUILD_UPDATE_INTERNAL_H
#define NEEDLE_INDEX_BUILD_UPDATE_INTERNAL_H

#include "index/build/fragment_builder.h"
#include "index/read/snapshot_internal.h"

/* A fragment of the draft. */
typedef struct {
    needle__fragment_ref ref;
    needle__fragment *fragment;
    needle__mark *marks;              /* one for each file */
    const needle__included *included; /* NULL for the added fragment */
} needle__draft_fragment;

typedef struct needle__update needle__update;

/* What a follower decides for an update of plain files. Such an update skips every file that it cannot use.
 */
typedef struct {
    void *context;
    /* Sees the stored form of the data and its listing first, and may remove files from the listing. */
    needle_status (*admit)(void *context, needle__update *update, needle__bytes data, needle__source *listing,
                           needle_error *err);
    /* NULL, or why the file must be skipped unread. Any thread may call it. */
    const needle_error *(*refusal)(void *context, const char *uri);
} needle__listing_rules;

struct needle__update {
    needle__job job;
    needle__index_root *index_root;
    needle__arena arena;
    uint64_t started_ns;
    uint64_t checkpoint_ns;    /* how long to scan before the first checkpoint */
    const char *fragment_name; /* the name that the caller chose, or NULL */
    needle_index_spec given;
    int lock; /* the descriptor of the lock file, or -1 */
    bool made_root;
    bool amended;          /* the settings or the data differ from the base's */
    bool rescan;           /* under the new settings, no file's postings can be kept */
    bool epoch_unit_given; /* given to this build, and not only remembered */
    bool same_files;       /* no file joins or leaves, so the schema stays */
    bool alone;            /* this process scans all files, with no shares */

    const needle__listing_rules *following; /* NULL unless a follower makes the update */
    const needle__registry *spared;         /* NULL, or one more registry whose objects a sweep leaves */
    uint64_t files_skipped;

    needle__snapshot *base; /* NULL for a new index */
    needle__snapshot *published;
    needle__registry next; /* publishing fills in its totals and objects */
    needle__indexing_rules rules;
    needle__bytes data;              /* where the files came from: a series of strings */
    needle__bytes memo;              /* what the source wants to remember until the next build */
    needle__draft_fragment *members; /* the draft; it has room for one more fragment */
    size_t member_count;
    needle__fragment *added;
    needle__ref unpublished[2]; /* a fragment and a state, to remove on closing if their ids are set */
    needle_store *lake_store;   /* NULL, or the store of a source that has credentials of its own */
    needle__ref *included;      /* the included objects of the added fragment; NULL until they are made */
    size_t included_count;
    bool owns_included;   /* remove those on closing */
    bool purges;          /* the included objects that it replaces hold garbage, so they should not linger */
    needle__buf borrowed; /* pointers to free on closing */

    pthread_mutex_t indexers_lock; /* guards `builder` and `indexer_count` */
    needle__builder *builder;
    uint64_t indexer_count;
};

static inline needle__inclusion needle__update_inclusion(const needle__update *update)
{
    return (needle__inclusion){&update->next.settings, update->rules.table};
}

/* The error of a writer that lost a race to publish. */
#define needle__update_lost(update, err)                                                             \
    needle__fail((err), NEEDLE_ECONFLICT, "another writer changed the index at %s first; try again", \
                 (update)->index_root->root)

#endif
