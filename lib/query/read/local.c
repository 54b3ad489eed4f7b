#include "query/read/local.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "store/local/local.h"

static needle_status unreachable(needle__local_input *in, int code, needle_error *err)
{
    in->blamed = true;
    if (code == ENOENT || code == ENOTDIR)
        return needle__fail_stale(in->file->uri, &in->file->identity, NULL, err);
    return needle__fail_errno(err, code, "%s", in->file->uri);
}

static needle_status check_identity(needle__local_input *in, int fd, needle_error *err)
{
    struct stat info;
    needle__identity found;
    if ((fd >= 0 ? fstat(fd, &info) : stat(in->file->uri, &info)) != 0)
        return unreachable(in, errno, err);
    needle__local_identity(&info, &found);
    if (needle__identity_equal(&found, &in->file->identity))
        return NEEDLE_OK;
    in->blamed = true;
    return needle__fail_stale(in->file->uri, &in->file->identity, &found, err);
}

/* Of the threads that open the file at once, the first to finish gives the descriptor that all use. */
static needle_status open_file(needle__local_input *in, needle_error *err)
{
    int fd = open(in->file->uri, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return unreachable(in, errno, err);
    needle_status st = NEEDLE_OK;
    if (in->input.cache && in->verify) /* which must never take another version's bytes */
        st = check_identity(in, fd, err);
    int none = -1;
    if (st != NEEDLE_OK || !atomic_compare_exchange_strong(&in->fd, &none, fd))
        close(fd);
    return st;
}

static needle_status read_bytes(needle__page_input *self, uint64_t offset, size_t size, uint8_t *room,
                                const uint8_t **out, needle_error *err)
{
    needle__local_input *in = (needle__local_input *)self;
    if (in->fd < 0)
        NEEDLE__TRY(open_file(in, err));
    ssize_t got = needle__pread_all(in->fd, room, size, offset);
    if (got < 0)
        return unreachable(in, errno, err);
    __atomic_fetch_add(&in->traffic->requests, 1, __ATOMIC_RELAXED);
    __atomic_fetch_add(&in->traffic->bytes, (uint64_t)got, __ATOMIC_RELAXED);
    *out = room;
    return (size_t)got == size ? NEEDLE_OK : needle__fail(err, NEEDLE_ECORRUPT, "the file ends before it");
}

/* The caller prepares and confirms the index object that holds the bytes. */
static needle_status read_mapped(needle__page_input *self, uint64_t offset, size_t size, uint8_t *room,
                                 const uint8_t **out, needle_error *err)
{
    (void)room;
    needle__local_input *in = (needle__local_input *)self;
    uint64_t end = in->file->identity.size - NEEDLE__BUF_SLACK;
    if (offset > end || size > end - offset)
        return needle__fail(err, NEEDLE_ECORRUPT, "the file ends before it");
    needle__traffic_add(in->traffic, &(needle__traffic){.bytes = size, .requests = 1});
    *out = in->mapped + offset;
    return NEEDLE_OK;
}

void needle__local_begin(needle__local_input *in, const needle__hit *hit, bool verify, needle__cache *cache,
                         needle__traffic *traffic)
{
    const needle__mapped_file *file = &hit->file;
    *in = (needle__local_input){.input = {.read = hit->mapped ? read_mapped : read_bytes,
                                          .cache = cache,
                                          .concurrent = true,
                                          .traffic = traffic},
                                .file = file,
                                .mapped = hit->mapped,
                                .verify = verify && !hit->mapped,
                                .fd = -1,
                                .traffic = traffic};
    if (cache)
        in->input.key = needle__mapped_cache_key(file);
}

needle_status needle__local_end(needle__local_input *in, needle_status st, needle_error *err)
{
    needle_status identity = in->verify && !in->blamed ? check_identity(in, in->fd, err) : NEEDLE_OK;
    if (in->fd >= 0)
        close(in->fd);
    in->fd = -1;
    return identity != NEEDLE_OK ? identity : st;
}

needle_status needle__local_check(const needle__mapped_file *file, needle_error *err)
{
    return check_identity(&(needle__local_input){.file = file}, -1, err);
}
