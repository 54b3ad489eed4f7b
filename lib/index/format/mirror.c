#include "index/format/mirror.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/buf.h"
#include "base/hash.h"
#include "base/memory.h"

needle_status needle__mirror_folder(const char *given, const char *root, char **out, needle_error *err)
{
    const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    uint64_t digest = needle__hash(root, strlen(root), 0);
    *out = NULL;
    if (given)
        *out = needle__format("%s/%016" PRIx64, given, digest);
    else if (cache && cache[0] == '/')
        *out = needle__format("%s/needle/mirrors/%016" PRIx64, cache, digest);
    else if (home && home[0] == '/')
        *out = needle__format("%s/.cache/needle/mirrors/%016" PRIx64, home, digest);
    else
        return NEEDLE_OK;
    return *out ? NEEDLE_OK : needle__no_memory(err);
}

static int open_in(const char *folder, const char *uri)
{
    char path[PATH_MAX];
    if (!folder || (size_t)snprintf(path, sizeof path, "%s%s", folder, strrchr(uri, '/')) >= sizeof path)
        return -1;
    int fd = open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
    if (fd >= 0 || errno != ENOENT)
        return fd;
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0700); /* a failure shows in open() */
        *slash = '/';
    }
    return open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
}

/* Never shrinks a file, which another process may have mapped. */
static bool extend(int fd, uint64_t size)
{
    struct stat info;
    return fstat(fd, &info) == 0 && ((uint64_t)info.st_size >= size || ftruncate(fd, (off_t)size) == 0);
}

/* The kernel gives out the lowest free descriptor, so its number tells how many are in use at least. */
static bool is_scarce(int fd)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 && (rlim_t)fd >= limit.rlim_cur / 2;
}

needle_status needle__mirror_open(const char *folder, const char *uri, uint64_t size, int *fd, bool *keep,
                                  needle_error *err)
{
    *keep = true;
    *fd = open_in(folder, uri);
    if (*fd >= 0 && !is_scarce(*fd) && extend(*fd, size))
        return NEEDLE_OK;
    if (*fd >= 0)
        close(*fd);
    *fd = memfd_create("needle-mirror", MFD_CLOEXEC);
    *keep = *fd >= 0 && !is_scarce(*fd);
    if (*fd >= 0 && extend(*fd, size))
        return NEEDLE_OK;
    int cause = errno;
    if (*fd >= 0)
        close(*fd);
    return needle__fail_errno(err, cause, "cannot mirror %s", uri);
}

void needle__mirror_prune(const char *folder, bool (*keep)(const void *context, const char *name),
                          const void *context)
{
    DIR *dir = folder ? opendir(folder) : NULL;
    if (!dir)
        return;
    for (const struct dirent *entry; (entry = readdir(dir));) {
        if (!keep(context, entry->d_name))
            unlinkat(dirfd(dir), entry->d_name, 0);
    }
    closedir(dir);
}
