/* Writes local files whole and durably. The bytes go to a draft, which is synced and then given its name,
 * and last its folder is synced.
 *
 * Where the file system supports O_TMPFILE, the draft has no name, so a killed writer of a new file leaves
 * nothing behind. Elsewhere the draft's name follows from the file's name, so that it can be found again
 * without a listing. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/system.h"
#include "store/local/local.h"

#define ASIDE_PREFIX ".needle-"
#define ASIDE_SUFFIX ".tmp"

struct needle__draft {
    char *path;
    const char *name; /* the end of `path` */
    int folder, fd;
    char aside[128]; /* a hidden name in the same folder */
    bool is_aside;   /* the draft has that name now */
    char link[32];   /* how /proc names a draft without a name */
};

bool needle__write_all(int fd, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t wrote = write(fd, (const char *)data + done, size - done);
        if (wrote < 0 && errno != EINTR)
            return false;
        done += wrote > 0 ? (size_t)wrote : 0;
    }
    return true;
}

/* Some file systems cannot sync a folder, and need not. */
static bool sync_folder(int folder)
{
    return fsync(folder) == 0 || errno == EINVAL;
}

/* Opens the folder that holds `path`, first making it and its parents durably. -1 with errno set. */
static int open_parent(char *path)
{
    char *slash = strrchr(path, '/');
    if (slash == path)
        return open("/", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    *slash = '\0';
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int above = folder < 0 && errno == ENOENT ? open_parent(path) : -1;
    if (above >= 0) {
        if ((mkdir(path, 0777) == 0 || errno == EEXIST) && sync_folder(above))
            folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        int code = errno;
        close(above);
        errno = code;
    }
    *slash = '/';
    return folder;
}

static needle_status fail_write(const needle__draft *draft, int code, needle_error *err)
{
    return needle__fail_errno(err, code, "cannot write %s", draft->path);
}

static bool create_aside(needle__draft *draft)
{
    draft->fd = openat(draft->folder, draft->aside, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
    return draft->is_aside = draft->fd >= 0;
}

static needle_status create(needle__draft *draft, needle_error *err)
{
    uint64_t random;
    char unique[sizeof draft->aside];
    NEEDLE__TRY(needle__random(&random, sizeof random, err));
    snprintf(unique, sizeof unique, ASIDE_PREFIX "%016" PRIx64 ASIDE_SUFFIX, random);
    memcpy(draft->aside, unique, sizeof unique);
    draft->name = strrchr(draft->path, '/') + 1;
    draft->folder = open_parent(draft->path);
    if (draft->folder < 0)
        return fail_write(draft, errno, err);

    draft->fd = openat(draft->folder, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
    if (draft->fd >= 0) {
        snprintf(draft->link, sizeof draft->link, "/proc/self/fd/%d", draft->fd);
        if (access(draft->link, F_OK) == 0)
            return NEEDLE_OK;
        close(draft->fd);
    }
    size_t size =
        (size_t)snprintf(draft->aside, sizeof draft->aside, ASIDE_PREFIX "%s" ASIDE_SUFFIX, draft->name);
    if (size < sizeof draft->aside && create_aside(draft))
        return NEEDLE_OK;
    memcpy(draft->aside, unique, sizeof unique); /* another writer has that name, or it is too long */
    return create_aside(draft) ? NEEDLE_OK : fail_write(draft, errno, err);
}

needle_status needle__draft_open(const char *path, needle__draft **out, needle_error *err)
{
    *out = NULL;
    needle__draft *draft = needle__malloc(sizeof *draft);
    if (!draft)
        return needle__no_memory(err);
    *draft = (needle__draft){.path = needle__strdup(path), .folder = -1, .fd = -1};
    needle_status st = draft->path ? create(draft, err) : needle__no_memory(err);
    if (st == NEEDLE_OK)
        *out = draft;
    else
        needle__draft_close(draft);
    return st;
}

needle_status needle__draft_write(needle__draft *draft, const void *data, size_t size, needle_error *err)
{
    return needle__write_all(draft->fd, data, size) ? NEEDLE_OK : fail_write(draft, errno, err);
}

/* File times move in steps of milliseconds, so a quick rewrite of the same size would keep its identity. */
static bool outdate_target(needle__draft *draft, struct stat *ours)
{
    struct stat old;
    if (fstat(draft->fd, ours) != 0)
        return false;
    if (fstatat(draft->folder, draft->name, &old, 0) != 0)
        return true;
    needle__identity was, is;
    needle__local_identity(&old, &was);
    needle__local_identity(ours, &is);
    if (was.mtime_ns < is.mtime_ns || was.mtime_ns - is.mtime_ns > 1000000000)
        return true;
    int64_t later = was.mtime_ns + 1000;
    struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, {later / 1000000000, later % 1000000000}};
    (void)futimens(draft->fd, times);
    return fstat(draft->fd, ours) == 0;
}

static needle_status replace(needle__draft *draft, needle_error *err)
{
    if (!draft->is_aside &&
        linkat(AT_FDCWD, draft->link, draft->folder, draft->aside, AT_SYMLINK_FOLLOW) != 0)
        return fail_write(draft, errno, err);
    draft->is_aside = renameat(draft->folder, draft->aside, draft->folder, draft->name) != 0;
    return draft->is_aside ? fail_write(draft, errno, err) : NEEDLE_OK;
}

static needle_status add(needle__draft *draft, needle_error *err)
{
    int failed = draft->is_aside
                     ? linkat(draft->folder, draft->aside, draft->folder, draft->name, 0)
                     : linkat(AT_FDCWD, draft->link, draft->folder, draft->name, AT_SYMLINK_FOLLOW);
    if (failed && draft->is_aside && (errno == EPERM || errno == EOPNOTSUPP)) /* no hard links here */
        failed = renameat2(draft->folder, draft->aside, draft->folder, draft->name, RENAME_NOREPLACE);
    if (failed && errno == EEXIST)
        return needle__fail_conflict(draft->path, err);
    return failed ? fail_write(draft, errno, err) : NEEDLE_OK;
}

/* A conflict unless the target is still the file open as `fd`, in the version `match`. */
static needle_status check_target(const needle__draft *draft, int fd, const needle__identity *match,
                                  needle_error *err)
{
    struct stat opened, named;
    needle__identity found;
    if (fstat(fd, &opened) != 0 || fstatat(draft->folder, draft->name, &named, 0) != 0)
        return errno == ENOENT || errno == ESTALE ? needle__fail_conflict(draft->path, err)
                                                  : fail_write(draft, errno, err);
    needle__local_identity(&named, &found);
    bool same = opened.st_ino == named.st_ino && needle__identity_equal(match, &found);
    return same ? NEEDLE_OK : needle__fail_conflict(draft->path, err);
}

/* Writers lock the version that they replace. Only those who expect it try, so a busy lock is a lost race. */
static needle_status replace_version(needle__draft *draft, const needle__identity *match, needle_error *err)
{
    int fd = openat(draft->folder, draft->name, O_RDWR | O_NONBLOCK | O_CLOEXEC); /* NFS locks need O_RDWR */
    if (fd < 0 && errno == EACCES)
        fd = openat(draft->folder, draft->name, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT ? needle__fail_conflict(draft->path, err) : fail_write(draft, errno, err);
    needle_status st = check_target(draft, fd, match, err);
    if (st == NEEDLE_OK && flock(fd, LOCK_EX | LOCK_NB) != 0)
        st = errno == EWOULDBLOCK ? needle__fail_conflict(draft->path, err) : fail_write(draft, errno, err);
    if (st == NEEDLE_OK)
        st = check_target(draft, fd, match, err);
    if (st == NEEDLE_OK)
        st = replace(draft, err);
    close(fd);
    return st;
}

needle_status needle__draft_commit(needle__draft *draft, needle__put_mode mode, const needle__identity *match,
                                   needle__identity *identity, needle_error *err)
{
    struct stat info;
    if (!outdate_target(draft, &info) || fsync(draft->fd) != 0)
        return fail_write(draft, errno, err);
    if (mode == NEEDLE__PUT_IF_ABSENT)
        NEEDLE__TRY(add(draft, err));
    else if (mode == NEEDLE__PUT_IF_MATCH)
        NEEDLE__TRY(replace_version(draft, match, err));
    else if (draft->is_aside ||
             linkat(AT_FDCWD, draft->link, draft->folder, draft->name, AT_SYMLINK_FOLLOW) != 0)
        NEEDLE__TRY(replace(draft, err));
    if (!sync_folder(draft->folder))
        return fail_write(draft, errno, err);
    if (identity) {
        *identity = (needle__identity){0};
        needle__local_identity(&info, identity);
    }
    return NEEDLE_OK;
}

void needle__draft_close(needle__draft *draft)
{
    if (!draft)
        return;
    if (draft->is_aside)
        unlinkat(draft->folder, draft->aside, 0);
    if (draft->fd >= 0)
        close(draft->fd);
    if (draft->folder >= 0)
        close(draft->folder);
    free(draft->path);
    free(draft);
}

char *needle__draft_path(const char *path)
{
    const char *name = strrchr(path, '/') + 1;
    return needle__format("%.*s" ASIDE_PREFIX "%s" ASIDE_SUFFIX, (int)(name - path), path, name);
}

void needle__store_final_name(char *path)
{
    const size_t prefix = strlen(ASIDE_PREFIX), suffix = strlen(ASIDE_SUFFIX);
    char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    size_t size = strlen(name);
    if (size <= prefix + suffix || strncmp(name, ASIDE_PREFIX, prefix) != 0 ||
        strcmp(name + size - suffix, ASIDE_SUFFIX) != 0)
        return;
    memmove(name, name + prefix, size - prefix - suffix);
    name[size - prefix - suffix] = '\0';
}

needle_status needle__local_remove(const char *path, needle_error *err)
{
    if (unlink(path) == 0 || errno == ENOENT || errno == ENOTDIR)
        return NEEDLE_OK;
    return needle__fail_errno(err, errno, "cannot remove %s", path);
}
