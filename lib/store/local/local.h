/* The operations of store.h on local files, which are named by absolute paths. These functions read with
 * pread() and never map a file, because another program may truncate it. */
#ifndef NEEDLE_STORE_LOCAL_LOCAL_H
#define NEEDLE_STORE_LOCAL_LOCAL_H

#include <sys/stat.h>

#include "store/store.h"

needle_status needle__local_stat(const char *path, needle__identity *out, needle_error *err);

/* Skips the reads of remote objects. */
needle_status needle__local_read(const needle__read *reads, size_t count, needle__traffic *traffic,
                                 const needle__control *control, needle_error *err);
needle_status needle__local_get(const char *path, size_t limit, needle__buf *out, needle__identity *identity,
                                needle_error *err);
needle_status needle__local_list(const char *path, const char *after, needle__list_fn visit, void *context,
                                 const needle__control *control, needle_error *err);
needle_status needle__local_remove(const char *path, needle_error *err);

/* A draft is a file that is being written. Until its commit it has no name, or a hidden one. */
typedef struct needle__draft needle__draft;

needle_status needle__draft_open(const char *path, needle__draft **out, needle_error *err);
needle_status needle__draft_write(needle__draft *draft, const void *data, size_t size, needle_error *err);
needle_status needle__draft_commit(needle__draft *draft, needle__put_mode mode, const needle__identity *match,
                                   needle__identity *identity, needle_error *err);
void needle__draft_close(needle__draft *draft);

/* The path of the draft that a killed writer of a new file may leave. The caller frees it. It is NULL when
 * memory runs out. */
char *needle__draft_path(const char *path);

/* Sets the fields that a local identity has, and leaves the rest of the tag alone. */
static inline void needle__local_identity(const struct stat *info, needle__identity *out)
{
    out->size = (uint64_t)info->st_size;
    out->mtime_ns = (int64_t)((uint64_t)info->st_mtim.tv_sec * 1000000000 + (uint64_t)info->st_mtim.tv_nsec);
    out->tag[0] = '\0';
}

/* Reads until `size` bytes or the file's end, and returns how many, or -1 with errno set. */
ssize_t needle__pread_all(int fd, void *buffer, size_t size, uint64_t offset);

/* False with errno set. */
bool needle__write_all(int fd, const void *data, size_t size);

#endif
