/* The members of a snapshot, for the code that reads or updates an index. snapshot.h opens and closes
 * snapshots. */
#ifndef NEEDLE_INDEX_READ_SNAPSHOT_INTERNAL_H
#define NEEDLE_INDEX_READ_SNAPSHOT_INTERNAL_H

#include "index/format/included.h"
#include "index/format/included_columns.h"
#include "index/format/root.h"
#include "index/format/state.h"
#include "index/read/hit.h"

/* The keys that a lookup finds rows for, and the entries, which are pairs of such a key and a file that
 * holds it. */
typedef struct {
    uint64_t keys;
    uint64_t entries;
    bool exact; /* otherwise both are upper bounds */
} needle__key_counts;

typedef struct needle__snapshot needle__snapshot;

struct needle__snapshot {
    atomic_size_t references;
    needle__index_root *index_root;
    needle__arena arena;
    needle__registry registry;
    needle__identity identity; /* of registry.json */
    uint64_t registry_size;
    uint64_t generation; /* the `purged` of its root when a handle moved to it */
    needle__state state;
    needle__fragment **fragments; /* as in the registry */
    needle__included *included;   /* for each fragment */
    const bool *is_included;      /* for each column of the table; NULL if the index includes none */
    needle__path *paths;          /* of the settings' columns; `field` is NULL for one that the table lacks */
    needle__key_source *sources;  /* of the same columns, if they are keys or dimensions */
    needle__table table;
    bool elsewhere;                       /* the index does not lie where its registry says */
    const needle__relocation *relocation; /* NULL unless its lake has moved with it */
    pthread_mutex_t lock;                 /* guards `counts` */
    needle__key_counts counts;
    /* For catch_up.h: when lookups began to meet vanished files, when one last asked for a follower, and
     * whether there was any. */
    _Atomic uint64_t stale_since_ns, asked_ns;
    atomic_bool followed;
};

static inline needle__inclusion needle__snapshot_inclusion(const needle__snapshot *snapshot)
{
    const needle__registry *registry = &snapshot->registry;
    return (needle__inclusion){&registry->settings, registry->table_id ? snapshot->table.schema : NULL};
}

/* Reads the mark of a file. `fragment` is a position in the registry's list. */
static inline needle_status needle__snapshot_mark(const needle__snapshot *snapshot, size_t fragment,
                                                  uint64_t file, needle__mark *out,
                                                  const needle__control *control, needle_error *err)
{
    return needle__state_mark(&snapshot->state, snapshot->fragments[fragment]->objects->id, file, out, NULL,
                              control, err);
}

/* Whether the postings of a table carry covering values. */
static inline bool needle__table_covers(const needle__settings *settings, size_t table)
{
    return table == NEEDLE__TABLE_KEYS && settings->spec.covering;
}

static inline bool needle__table_is_sorted(const needle__settings *settings, size_t table)
{
    if (table == needle__table_of_leading_parts(settings))
        return true;
    return table >= NEEDLE__TABLE_DIMENSIONS &&
           settings->columns[needle__settings_dimension(settings, table - NEEDLE__TABLE_DIMENSIONS)].sorted;
}

#endif
