/* Bytes that are appended and then read back. Beyond a limit they move to a temporary file without a name,
 * which vanishes with the process. Set `folder` and `limit`, and zero the rest. One thread appends; after the
 * last append any number may read. */
#ifndef NEEDLE_SORT_TAPE_H
#define NEEDLE_SORT_TAPE_H

#include "base/buf.h"

typedef struct {
    const char *folder; /* borrowed; NULL: $TMPDIR, or else /var/tmp */
    size_t limit;       /* bytes kept in memory */
    needle__buf tail;   /* what follows the file's bytes */
    uint64_t spilled;
    int fd;
    bool has_file;
} needle__tape;

static inline uint64_t needle__tape_size(const needle__tape *tape)
{
    return tape->spilled + tape->tail.size;
}

needle_status needle__tape_append(needle__tape *tape, const void *data, size_t size, needle_error *err);
needle_status needle__tape_read(const needle__tape *tape, uint64_t offset, void *out, size_t size,
                                needle_error *err);
void needle__tape_release(needle__tape *tape); /* leaves it empty, and fit for more */

#endif
