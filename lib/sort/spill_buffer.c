#include "sort/spill_buffer.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/temporary.h"

static needle_status open_file(needle__spill_buffer *spill, needle_error *err)
{
    NEEDLE__TRY(needle__temporary_open(spill->folder, &spill->fd, err));
    spill->has_file = true;
    return NEEDLE_OK;
}

static needle_status write_to_file(needle__spill_buffer *spill, const uint8_t *data, size_t size,
                                   needle_error *err)
{
    if (!spill->has_file)
        NEEDLE__TRY(open_file(spill, err));
    for (size_t done = 0; done < size;) {
        ssize_t wrote = pwrite(spill->fd, data + done, size - done, (off_t)(spill->spilled + done));
        if (wrote < 0 && errno != EINTR)
            return needle__fail_errno(err, errno, "cannot write a temporary file in %s",
                                      needle__temporary_folder(spill->folder));
        done += wrote > 0 ? (size_t)wrote : 0;
    }
    spill->spilled += size;
    return NEEDLE_OK;
}

needle_status needle__spill_buffer_append(needle__spill_buffer *spill, const void *data, size_t size,
                                          needle_error *err)
{
    if (spill->tail.size + size > spill->limit) {
        NEEDLE__TRY(write_to_file(spill, spill->tail.data, spill->tail.size, err));
        spill->tail.size = 0;
        if (size > spill->limit)
            return write_to_file(spill, data, size, err);
    }
    return needle__buf_append(&spill->tail, data, size) ? NEEDLE_OK : needle__no_memory(err);
}

needle_status needle__spill_buffer_read(const needle__spill_buffer *spill, uint64_t offset, void *out,
                                        size_t size, needle_error *err)
{
    size_t done = 0;
    while (done < size && offset + done < spill->spilled) {
        size_t wanted = NEEDLE__MIN(size - done, spill->spilled - offset - done);
        ssize_t got = pread(spill->fd, (char *)out + done, wanted, (off_t)(offset + done));
        if (got == 0 || (got < 0 && errno != EINTR))
            return needle__fail_errno(err, got ? errno : EIO, "cannot read a temporary file in %s",
                                      needle__temporary_folder(spill->folder));
        done += got > 0 ? (size_t)got : 0;
    }
    if (done < size)
        memcpy((char *)out + done, spill->tail.data + (offset + done - spill->spilled), size - done);
    return NEEDLE_OK;
}

void needle__spill_buffer_release(needle__spill_buffer *spill)
{
    if (spill->has_file)
        close(spill->fd);
    needle__buf_release(&spill->tail);
    *spill = (needle__spill_buffer){.folder = spill->folder, .limit = spill->limit};
}
