#include "sort/spill_buffer.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/temporary.h"

static needle_status open_file(needle__tape *tape, needle_error *err)
{
    NEEDLE__TRY(needle__temporary_open(tape->folder, &tape->fd, err));
    tape->has_file = true;
    return NEEDLE_OK;
}

static needle_status spill(needle__tape *tape, const uint8_t *data, size_t size, needle_error *err)
{
    if (!tape->has_file)
        NEEDLE__TRY(open_file(tape, err));
    for (size_t done = 0; done < size;) {
        ssize_t wrote = pwrite(tape->fd, data + done, size - done, (off_t)(tape->spilled + done));
        if (wrote < 0 && errno != EINTR)
            return needle__fail_errno(err, errno, "cannot write a temporary file in %s",
                                      needle__temporary_folder(tape->folder));
        done += wrote > 0 ? (size_t)wrote : 0;
    }
    tape->spilled += size;
    return NEEDLE_OK;
}

needle_status needle__tape_append(needle__tape *tape, const void *data, size_t size, needle_error *err)
{
    if (tape->tail.size + size > tape->limit) {
        NEEDLE__TRY(spill(tape, tape->tail.data, tape->tail.size, err));
        tape->tail.size = 0;
        if (size > tape->limit)
            return spill(tape, data, size, err);
    }
    return needle__buf_append(&tape->tail, data, size) ? NEEDLE_OK : needle__no_memory(err);
}

needle_status needle__tape_read(const needle__tape *tape, uint64_t offset, void *out, size_t size,
                                needle_error *err)
{
    size_t done = 0;
    while (done < size && offset + done < tape->spilled) {
        size_t wanted = NEEDLE__MIN(size - done, tape->spilled - offset - done);
        ssize_t got = pread(tape->fd, (char *)out + done, wanted, (off_t)(offset + done));
        if (got == 0 || (got < 0 && errno != EINTR))
            return needle__fail_errno(err, got ? errno : EIO, "cannot read a temporary file in %s",
                                      needle__temporary_folder(tape->folder));
        done += got > 0 ? (size_t)got : 0;
    }
    if (done < size)
        memcpy((char *)out + done, tape->tail.data + (offset + done - tape->spilled), size - done);
    return NEEDLE_OK;
}

void needle__tape_release(needle__tape *tape)
{
    if (tape->has_file)
        close(tape->fd);
    needle__buf_release(&tape->tail);
    *tape = (needle__tape){.folder = tape->folder, .limit = tape->limit};
}
