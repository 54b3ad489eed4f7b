#include "store/cache/disk_cache.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/memory.h"
#include "store/cache/block_cache.h"
#include "store/local/local.h"

#define LAYOUT "/chunks-v1"

enum {
    NAME_SIZE = 96,
    URI_PART = 3 + 32 + 1, /* of a name: its folder, the hash and a dash */
    DISK_BLOCK = 4096,
    LOCK_TRIES = 20,
    FREED_SHARE = 8 /* an eviction frees an eighth, as it has to look at every file */
};

typedef struct {
    char text[PATH_MAX];
    char *name; /* its part below the layout's folder */
} path;

static void start_path(path *p, const needle__disk_cache *cache)
{
    p->name = p->text + snprintf(p->text, sizeof p->text, "%s" LAYOUT "/", cache->folder);
}

static void name_chunk(path *p, const char *uri, const needle__identity *identity, uint64_t offset)
{
    XXH128_hash_t object = XXH3_128bits(uri, strlen(uri));
    snprintf(p->name, NAME_SIZE, "%02x/%016" PRIx64 "%016" PRIx64 "-%016" PRIx64 "-%" PRIu64,
             (unsigned)(object.high64 >> 56), object.high64, object.low64,
             needle__cache_key_of(uri, identity).file[0], offset / NEEDLE__CHUNK_SIZE);
}

static uint64_t checksum(const path *p, const void *data, size_t size)
{
    return needle__hash(data, size, needle__hash(p->name, strlen(p->name), 0));
}

static uint64_t cost_of(uint64_t file_size)
{
    return (file_size + DISK_BLOCK - 1) / DISK_BLOCK * DISK_BLOCK;
}

/* Makes each folder on the way to the path's last name. */
static bool make_folders(path *p, char *from)
{
    for (char *slash = from; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        bool exists = access(p->text, F_OK) == 0 || mkdir(p->text, 0700) == 0 || errno == EEXIST;
        *slash = '/';
        if (!exists)
            return false;
    }
    return true;
}

needle_status needle__disk_cache_prepare(const needle__disk_cache *cache, needle_error *err)
{
    path p;
    errno = ENAMETOOLONG;
    if (strlen(cache->folder) + sizeof LAYOUT + NAME_SIZE < sizeof p.text) {
        start_path(&p, cache);
        if (make_folders(&p, p.text))
            return NEEDLE_OK;
    }
    needle__fail_errno(err, errno, "cannot make the disk cache in %s", cache->folder);
    return needle__error_prefix(err, NEEDLE_EIO, "check NEEDLE_CACHE_DIR");
}

static bool load_chunk(path *p, const needle__read *span, uint64_t at, size_t size)
{
    uint8_t *data = (uint8_t *)span->buffer + at;
    uint64_t stored;
    name_chunk(p, span->uri, span->expect, span->offset + at);
    int fd = open(p->text, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    struct iovec parts[] = {{data, size}, {&stored, sizeof stored}};
    bool sound = readv(fd, parts, 2) == (ssize_t)(size + sizeof stored) && stored == checksum(p, data, size);
    if (sound)
        (void)futimens(fd, NULL);
    close(fd);
    return sound;
}

needle__read needle__disk_cache_load(const needle__disk_cache *cache, const needle__read *span)
{
    path p;
    start_path(&p, cache);
    size_t first = 0, end = span->size;
    while (first < end && load_chunk(&p, span, first, NEEDLE__MIN(end - first, NEEDLE__CHUNK_SIZE)))
        first += NEEDLE__MIN(end - first, NEEDLE__CHUNK_SIZE);
    while (first + NEEDLE__CHUNK_SIZE < end) {
        size_t last = (end - 1) / NEEDLE__CHUNK_SIZE * NEEDLE__CHUNK_SIZE;
        if (!load_chunk(&p, span, last, end - last))
            break;
        end = last;
    }
    return (needle__read){.uri = span->uri,
                          .expect = span->expect,
                          .offset = span->offset + first,
                          .size = end - first,
                          .buffer = (char *)span->buffer + first};
}

typedef struct {
    int64_t used_ns;
    uint64_t cost;
    char name[NAME_SIZE];
} chunk;

typedef struct {
    chunk *chunks;
    size_t count, capacity;
    uint64_t cost;
} survey;

static needle_status note_chunk(void *context, const char *name, const needle__identity *identity,
                                needle_error *err)
{
    survey *s = context;
    size_t size = strlen(name);
    if (size <= URI_PART || size >= NAME_SIZE || name[2] != '/' || name[strspn(name, "0123456789abcdef/-")])
        return NEEDLE_OK;
    if (!NEEDLE__GROW(s->chunks, s->capacity, s->count + 1))
        return needle__no_memory(err);
    chunk *c = &s->chunks[s->count++];
    *c = (chunk){.used_ns = identity->mtime_ns, .cost = cost_of(identity->size)};
    memcpy(c->name, name, size + 1);
    s->cost += c->cost;
    return NEEDLE_OK;
}

static int by_last_use(const void *left, const void *right)
{
    const chunk *a = left, *b = right;
    return (a->used_ns > b->used_ns) - (a->used_ns < b->used_ns);
}

/* Counts the folder anew, and deletes chunks until it holds at most `goal` bytes. Returns what it then holds.
 */
static uint64_t evict(path *p, uint64_t goal)
{
    survey s = {0};
    p->name[-1] = '\0';
    needle_status st = needle__local_list(p->text, "", note_chunk, &s, NULL, NULL);
    p->name[-1] = '/';
    if (s.count > 0)
        qsort(s.chunks, s.count, sizeof *s.chunks, by_last_use);
    for (size_t i = 0; i < s.count && s.cost > goal; i++) {
        memcpy(p->name, s.chunks[i].name, NAME_SIZE);
        if (unlink(p->text) == 0 || errno == ENOENT)
            s.cost -= s.chunks[i].cost;
    }
    free(s.chunks);
    return st == NEEDLE_OK ? s.cost : UINT64_MAX;
}

/* The usage file, locked, or -1. */
static int lock_usage(path *p)
{
    snprintf(p->name, NAME_SIZE, "usage");
    int fd = open(p->text, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0 && errno == ENOENT && make_folders(p, p->text))
        fd = open(p->text, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    for (int tries = 1; fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) != 0; tries++) {
        if (tries == LOCK_TRIES) {
            close(fd);
            return -1;
        }
        nanosleep(&(struct timespec){.tv_nsec = 250000}, NULL);
    }
    return fd;
}

/* Bytes are booked before they are written and never unbooked, so the count errs high until it is redone. */
static bool book(const needle__disk_cache *cache, path *p, int usage_fd, uint64_t cost)
{
    uint64_t usage, room = cache->capacity - cost;
    if (pread(usage_fd, &usage, sizeof usage, 0) != sizeof usage || usage > room)
        usage = evict(p, NEEDLE__MIN(room, cache->capacity - cache->capacity / FREED_SHARE));
    if (usage > room)
        return false;
    usage += cost;
    return pwrite(usage_fd, &usage, sizeof usage, 0) == sizeof usage;
}

static bool write_chunk(path *p, const uint8_t *data, size_t size)
{
    const int flags = O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
    uint64_t sum = checksum(p, data, size);
    int fd = open(p->text, flags, 0600);
    if (fd < 0 && errno == ENOENT && make_folders(p, p->name))
        fd = open(p->text, flags, 0600);
    if (fd < 0)
        return false;
    bool written = needle__write_all(fd, data, size) && needle__write_all(fd, &sum, sizeof sum);
    close(fd);
    if (!written)
        unlink(p->text);
    return written;
}

void needle__disk_cache_keep(const needle__disk_cache *cache, const needle__read *span)
{
    size_t chunks = (span->size + NEEDLE__CHUNK_SIZE - 1) / NEEDLE__CHUNK_SIZE;
    uint64_t cost = cost_of(span->size) + chunks * DISK_BLOCK;
    if (chunks == 0 || cost > cache->capacity / 2)
        return;
    path p;
    start_path(&p, cache);
    int usage_fd = lock_usage(&p);
    if (usage_fd < 0)
        return;
    bool going = book(cache, &p, usage_fd, cost);
    for (size_t at = 0; going && at < span->size; at += NEEDLE__CHUNK_SIZE) {
        name_chunk(&p, span->uri, span->expect, span->offset + at);
        going = write_chunk(&p, (const uint8_t *)span->buffer + at,
                            NEEDLE__MIN(span->size - at, NEEDLE__CHUNK_SIZE));
    }
    flock(usage_fd, LOCK_UN); /* a child forked meanwhile would keep it past close() */
    close(usage_fd);
}

needle_status needle__disk_cache_drop(const needle__disk_cache *cache, const char *uri, needle_error *err)
{
    path p;
    start_path(&p, cache);
    name_chunk(&p, uri, &(needle__identity){0}, 0);
    p.name[2] = '\0';
    DIR *folder = opendir(p.text);
    int code = folder || errno == ENOENT ? 0 : errno;
    for (const struct dirent *item; folder && (item = readdir(folder));) {
        if (strncmp(item->d_name, p.name + 3, URI_PART - 3) == 0 &&
            unlinkat(dirfd(folder), item->d_name, 0) != 0 && errno != ENOENT)
            code = errno;
    }
    if (folder)
        closedir(folder);
    return code ? needle__fail_errno(err, code, "cannot drop cached chunks in %s", p.text) : NEEDLE_OK;
}
