/* Rewriting the stored URI of a file after its lake was moved. index/read/find_relocation.h works out
 * whether it was. */
#ifndef NEEDLE_INDEX_FORMAT_RELOCATION_H
#define NEEDLE_INDEX_FORMAT_RELOCATION_H

#include <string.h>

#include "base/arena.h"
#include "store/uri.h"

/* Two folders, each without a slash at its end. */
typedef struct needle__relocation {
    const char *from;
    const char *to;
} needle__relocation;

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

#endif
