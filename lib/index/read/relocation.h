/* An index that was copied or moved together with its lake.
 *
 * Fragments and the state name files by absolute URIs, and the registry says where the index lay when they
 * were written. If it is opened somewhere else, and the data is found at the same relative place there, then
 * some folder above both was moved as a whole. Every URI below that folder is then read as lying below the
 * new one, until the next build stores the new URIs. */
#ifndef NEEDLE_INDEX_READ_RELOCATION_H
#define NEEDLE_INDEX_READ_RELOCATION_H

#include <stdbool.h>
#include <string.h>

#include "base/arena.h"
#include "base/control.h"

struct needle__snapshot;

/* Two folders, each without a slash at its end. */
typedef struct needle__relocation {
    const char *from;
    const char *to;
} needle__relocation;

/* Whether `uri` is `folder`, or lies below it. */
static inline bool needle__uri_is_within(const char *uri, const char *folder, size_t folder_size)
{
    return strncmp(uri, folder, folder_size) == 0 && (uri[folder_size] == '/' || uri[folder_size] == '\0');
}

/* Where a URI lies after the move: `uri` itself, or a copy in `arena`. NULL when out of memory. */
static inline const char *needle__relocate(const needle__relocation *move, const char *uri,
                                           needle__arena *arena)
{
    if (!move || !needle__uri_is_within(uri, move->from, strlen(move->from)))
        return uri;
    const char *rest = uri + strlen(move->from);
    char *moved = needle__arena_alloc(arena, strlen(move->to) + strlen(rest) + 1, 1);
    if (moved)
        stpcpy(stpcpy(moved, move->to), rest);
    return moved;
}

/* Sets the `elsewhere` and `relocation` of a snapshot whose objects are loaded, and tells its fragments. */
needle_status needle__relocation_find(struct needle__snapshot *snapshot, const needle__control *control,
                                      needle_error *err);

#endif
