/* Reading and listing local files. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/memory.h"
#include "store/local/local.h"

enum { READS_ON_STACK = 256, GET_ATTEMPTS = 3 };

/* Without O_NONBLOCK, opening a FIFO waits for a writer. Regular files ignore it. */
static const int READ_FLAGS = O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY;

ssize_t needle__pread_all(int fd, void *buffer, size_t size, uint64_t offset)
{
    size_t done = 0;
    while (done < size) {
        ssize_t got = pread(fd, (char *)buffer + done, size - done, (off_t)(offset + done));
        if (got == 0)
            break;
        if (got < 0 && errno != EINTR)
            return -1;
        done += got > 0 ? (size_t)got : 0;
    }
    return (ssize_t)done;
}

static needle_status require_regular(const char *path, const struct stat *info, needle_error *err)
{
    if (S_ISREG(info->st_mode))
        return NEEDLE_OK;
    return needle__fail(err, NEEDLE_EINVAL, "%s: is %s", path,
                        S_ISDIR(info->st_mode) ? "a folder, not a file" : "not a regular file");
}

needle_status needle__local_stat(const char *path, needle__identity *out, needle_error *err)
{
    struct stat info;
    *out = (needle__identity){0};
    if (stat(path, &info) != 0)
        return needle__fail_errno(err, errno, "%s", path);
    needle__local_identity(&info, out);
    return require_regular(path, &info, err);
}

/* Makes the reads `mine[0..count)` of one file. Its identity is checked last, which also catches a change
 * made while they ran, and explains a read that came short. */
static needle_status read_open_file(int fd, const needle__read *const *mine, size_t count,
                                    needle__traffic *traffic, needle_error *err)
{
    const char *path = mine[0]->uri;
    const needle__read *failed = NULL;
    int code = 0;
    for (size_t i = 0; i < count && !failed; i++) {
        const needle__read *r = mine[i];
        ssize_t got = needle__pread_all(fd, r->buffer, r->size, r->offset);
        code = got < 0 ? errno : 0;
        failed = got == (ssize_t)r->size ? NULL : r;
        traffic->bytes += got > 0 ? (uint64_t)got : 0;
        traffic->requests += r->size > 0;
    }

    struct stat info;
    needle__identity found;
    if (fstat(fd, &info) != 0)
        return needle__fail_errno(err, errno, "%s", path);
    needle__local_identity(&info, &found);
    for (size_t i = 0; i < count; i++) {
        if (mine[i]->expect && !needle__identity_equal(mine[i]->expect, &found))
            return needle__fail_stale(path, mine[i]->expect, &found, err);
    }
    NEEDLE__TRY(require_regular(path, &info, err));
    if (code)
        return needle__fail_errno(err, code, "%s", path);
    return failed ? needle__fail_past_end(failed, found.size, err) : NEEDLE_OK;
}

static needle_status read_file(const needle__read *const *mine, size_t count, needle__traffic *traffic,
                               needle_error *err)
{
    int fd = open(mine[0]->uri, READ_FLAGS);
    if (fd < 0 && mine[0]->expect && (errno == ENOENT || errno == ENOTDIR))
        return needle__fail_stale(mine[0]->uri, mine[0]->expect, NULL, err);
    if (fd < 0)
        return needle__fail_errno(err, errno, "%s", mine[0]->uri);
    needle_status st = read_open_file(fd, mine, count, traffic, err);
    close(fd);
    return st;
}

static int compare_paths(const needle__read *a, const needle__read *b)
{
    return a->uri == b->uri ? 0 : strcmp(a->uri, b->uri);
}

static int by_path_and_offset(const void *left, const void *right)
{
    const needle__read *a = *(const needle__read *const *)left, *b = *(const needle__read *const *)right;
    int order = compare_paths(a, b);
    return order ? order : (a->offset > b->offset) - (a->offset < b->offset);
}

needle_status needle__local_read(const needle__read *reads, size_t count, needle__traffic *traffic,
                                 const needle__control *control, needle_error *err)
{
    const needle__read *few[READS_ON_STACK];
    const needle__read **order = count <= READS_ON_STACK ? few : needle__calloc(count, sizeof(void *));
    if (!order)
        return needle__no_memory(err);
    size_t local = 0;
    bool grouped = true;
    for (size_t i = 0; i < count; i++) {
        if (!needle__uri_is_local(reads[i].uri))
            continue;
        grouped = grouped && (local == 0 || compare_paths(order[local - 1], &reads[i]) <= 0);
        order[local++] = &reads[i];
    }
    if (!grouped)
        qsort(order, local, sizeof(void *), by_path_and_offset);

    needle_status st = NEEDLE_OK;
    for (size_t first = 0, end = 0; first < local && st == NEEDLE_OK; first = end) {
        for (end = first + 1; end < local && compare_paths(order[first], order[end]) == 0;)
            end++;
        st = needle__control_check(control, err);
        if (st == NEEDLE_OK)
            st = read_file(order + first, end - first, traffic, err);
    }
    if (order != few)
        free(order);
    return st;
}

static needle_status get_open_file(int fd, const char *path, size_t limit, needle__buf *out,
                                   needle__identity *identity, needle_error *err)
{
    struct stat info;
    needle__identity after;
    for (int attempt = 0; attempt < GET_ATTEMPTS; attempt++) {
        if (fstat(fd, &info) != 0)
            return needle__fail_errno(err, errno, "%s", path);
        NEEDLE__TRY(require_regular(path, &info, err));
        needle__local_identity(&info, identity);
        if (identity->size > limit)
            return needle__fail(err, NEEDLE_ELIMIT, "%s: is larger than the %zu bytes allowed", path, limit);
        if (!needle__buf_reserve(out, identity->size))
            return needle__no_memory(err);
        ssize_t got = needle__pread_all(fd, out->data + out->size, identity->size, 0);
        if (got < 0 || fstat(fd, &info) != 0)
            return needle__fail_errno(err, errno, "%s", path);
        needle__local_identity(&info, &after);
        if (needle__identity_equal(identity, &after)) {
            out->size += (size_t)got;
            return NEEDLE_OK;
        }
    }
    return needle__fail(err, NEEDLE_ESTALE, "%s: kept changing while it was read", path);
}

needle_status needle__local_get(const char *path, size_t limit, needle__buf *out, needle__identity *identity,
                                needle_error *err)
{
    *identity = (needle__identity){0};
    int fd = open(path, READ_FLAGS);
    if (fd < 0)
        return needle__fail_errno(err, errno, "%s", path);
    needle_status st = get_open_file(fd, path, limit, out, identity, err);
    close(fd);
    return st;
}

typedef struct {
    const char *after;
    needle__list_fn visit;
    void *context;
    const needle__control *control;
    needle__buf path;
    size_t root_size; /* with its slash */
} walk;

/* The folders above the one being listed. A link to one of them would never end. */
typedef struct ancestor {
    const struct ancestor *parent;
    dev_t device;
    ino_t inode;
    bool hidden; /* it, or a folder between it and the root, is named _* or .* */
} ancestor;

static needle_status walk_folder(walk *w, const ancestor *self, needle_error *err);

/* An entry may vanish while we list, and links may lead nowhere. Hidden folders belong to running jobs and
 * to the file system, which often keep others out. */
static needle_status unless_harmless(walk *w, int code, bool hidden, needle_error *err)
{
    if (code == ENOENT || code == ENOTDIR || code == ELOOP || (hidden && (code == EACCES || code == EPERM)))
        return NEEDLE_OK;
    return needle__fail_errno(err, code, "%s", needle__buf_string(&w->path));
}

static needle_status walk_entry(walk *w, const ancestor *parent, int folder, const char *name,
                                needle_error *err)
{
    NEEDLE__TRY(needle__control_check(w->control, err));
    if (!needle__buf_printf(&w->path, "/%s", name))
        return needle__no_memory(err);
    bool hidden = parent->hidden || name[0] == '_' || name[0] == '.' || strcmp(name, "lost+found") == 0;
    struct stat info;
    if (fstatat(folder, name, &info, 0) != 0)
        return unless_harmless(w, errno, hidden, err);
    if (S_ISREG(info.st_mode)) {
        needle__identity identity = {0};
        needle__local_identity(&info, &identity);
        return w->visit(w->context, needle__buf_string(&w->path) + w->root_size, &identity, err);
    }
    if (!S_ISDIR(info.st_mode))
        return NEEDLE_OK;
    for (const ancestor *a = parent; a; a = a->parent) {
        if (a->device == info.st_dev && a->inode == info.st_ino)
            return NEEDLE_OK;
    }
    return walk_folder(w, &(ancestor){parent, info.st_dev, info.st_ino, hidden}, err);
}

static needle_status walk_folder(walk *w, const ancestor *self, needle_error *err)
{
    size_t size = w->path.size;
    DIR *folder = opendir(size > 0 ? needle__buf_string(&w->path) : "/");
    if (!folder)
        return unless_harmless(w, errno, self->hidden, err);
    needle_status st = NEEDLE_OK;
    while (st == NEEDLE_OK) {
        errno = 0;
        const struct dirent *item = readdir(folder);
        if (!item) {
            st = errno ? unless_harmless(w, errno, self->hidden, err) : NEEDLE_OK;
            break;
        }
        bool wanted = self->parent || strcmp(item->d_name, w->after) >= 0;
        if (wanted && strcmp(item->d_name, ".") != 0 && strcmp(item->d_name, "..") != 0)
            st = walk_entry(w, self, dirfd(folder), item->d_name, err);
        w->path.size = size;
    }
    closedir(folder);
    return st;
}

needle_status needle__local_list(const char *path, const char *after, needle__list_fn visit, void *context,
                                 const needle__control *control, needle_error *err)
{
    walk w = {.after = after, .visit = visit, .context = context, .control = control};
    if (!needle__buf_text(&w.path, path[1] ? path : ""))
        return needle__no_memory(err);
    w.root_size = w.path.size + 1;
    struct stat info;
    needle_status st = stat(path, &info) == 0
                           ? walk_folder(&w, &(ancestor){NULL, info.st_dev, info.st_ino, false}, err)
                           : unless_harmless(&w, errno, false, err);
    needle__buf_release(&w.path);
    return st;
}
