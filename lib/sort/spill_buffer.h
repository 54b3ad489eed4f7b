/* A buffer of bytes that are appended and later read back. Beyond a limit, the bytes move to a temporary
 * file that has no name and so vanishes with the process.
 *
 * To start one, set `folder` and `limit`, and zero the rest. One thread appends, and after the last append
 * any number of threads may read. */
#ifndef NEEDLE_SORT_SPILL_BUFFER_H
#define NEEDLE_SORT_SPILL_BUFFER_H

#include "base/buf.h"

typedef struct {
    const char *folder; /* borrowed; NULL: $TMPDIR, or else /var/tmp */
    size_t limit;       /* bytes kept in memory */
    needle__buf tail;   /* what follows the file's bytes */
    uint64_t spilled;
    int fd;
    bool has_file;
} needle__spill_buffer;

static inline uint64_t needle__spill_buffer_size(const needle__spill_buffer *spill)
{
    return spill->spilled + spill->tail.size;
}

needle_status needle__spill_buffer_append(needle__spill_buffer *spill, const void *data, size_t size,
                                          needle_error *err);
needle_status needle__spill_buffer_read(const needle__spill_buffer *spill, uint64_t offset, void *out,
                                        size_t size, needle_error *err);
void needle__spill_buffer_release(needle__spill_buffer *spill); /* leaves it empty, and fit for more */

#endif
