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
#include "store/local/local.h"

#define LAYOUT "/chunks-v1"

enum {
    NAME_SIZE = 96,
    URI_PART = 3 + 32 + 1, /* of a name: its folder, the hash and a dash */
    READ_FLAGS = O_RDONLY | O_CLOEXEC | O_NONBLOCK,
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

static void name_object(path *p, const char *uri)
{
    XXH128_hash_t object = XXH3_128bits(uri, strlen(uri));
    snprintf(p->name, NAME_SIZE, "%02x/%016" PRIx64 "%016" PRIx64 "-", (unsigned)(object.high64 >> 56),
             object.high64, object.low64);
}

static void name_chunk(path *p, const char *uri, const needle__identity *identity, uint64_t offset)
{
    name_object(p, uri);
    snprintf(p->name + URI_PART, NAME_SIZE - URI_PART, "%016" PRIx64 "-%" PRIu64,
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

void needle__disk_cache_free(needle__disk_cache *cache)
{
    if (cache)
        free(cache->folder);
    free(cache);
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

/* Reads a file that has the path's name, and notes that it was used. */
static bool read_checked(const path *p, int fd, void *data, size_t size)
{
    uint64_t stored;
    struct iovec parts[] = {{data, size}, {&stored, sizeof stored}};
    bool sound = readv(fd, parts, 2) == (ssize_t)(size + sizeof stored) && stored == checksum(p, data, size);
    if (sound)
        (void)futimens(fd, NULL);
    return sound;
}

static bool load_chunk(path *p, const needle__read *span, uint64_t at, size_t size)
{
    name_chunk(p, span->uri, span->expect, span->offset + at);
    int fd = open(p->text, READ_FLAGS);
    if (fd < 0)
        return false;
    bool sound = read_checked(p, fd, (uint8_t *)span->buffer + at, size);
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

/* Lists the cache's chunks and records in an order. The caller frees `s->chunks`, also after a failure. */
static needle_status take_survey(path *p, survey *s, int (*order)(const void *, const void *),
                                 needle_error *err)
{
    p->name[-1] = '\0';
    needle_status st = needle__local_list(p->text, "", note_chunk, s, NULL, err);
    p->name[-1] = '/';
    if (s->count > 0)
        qsort(s->chunks, s->count, sizeof *s->chunks, order);
    return st;
}

/* Counts the folder anew, and deletes chunks until it holds at most `goal` bytes. Returns what it then holds.
 */
static uint64_t evict(path *p, uint64_t goal)
{
    survey s = {0};
    needle_status st = take_survey(p, &s, by_last_use, NULL);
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

static void unlock_usage(int usage_fd)
{
    flock(usage_fd, LOCK_UN); /* a child forked meanwhile would keep it past close() */
    close(usage_fd);
}

/* The usage file, locked, if there is room for `cost` more bytes. Otherwise -1. */
static int lock_and_book(const needle__disk_cache *cache, path *p, uint64_t cost)
{
    int usage_fd = cost <= cache->capacity / 2 ? lock_usage(p) : -1;
    if (usage_fd < 0 || book(cache, p, usage_fd, cost))
        return usage_fd;
    unlock_usage(usage_fd);
    return -1;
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
    if (chunks == 0)
        return;
    path p;
    start_path(&p, cache);
    int usage_fd = lock_and_book(cache, &p, cost_of(span->size) + chunks * DISK_BLOCK);
    if (usage_fd < 0)
        return;
    bool going = true;
    for (size_t at = 0; going && at < span->size; at += NEEDLE__CHUNK_SIZE) {
        name_chunk(&p, span->uri, span->expect, span->offset + at);
        going = write_chunk(&p, (const uint8_t *)span->buffer + at,
                            NEEDLE__MIN(span->size - at, NEEDLE__CHUNK_SIZE));
    }
    unlock_usage(usage_fd);
}

static uint64_t hash_owner(const char *owner)
{
    return needle__hash(owner, strlen(owner), 0);
}

static void name_record(path *p, const needle__disk_record *record)
{
    name_object(p, record->uri);
    snprintf(p->name + URI_PART, NAME_SIZE - URI_PART, "%016" PRIx64 "-%016" PRIx64 "-%u", record->name,
             hash_owner(record->owner), record->format);
}

needle__cached *needle__disk_cache_load_record(const needle__disk_cache *cache,
                                               const needle__disk_record *record)
{
    path p;
    struct stat info;
    start_path(&p, cache);
    name_record(&p, record);
    int fd = open(p.text, READ_FLAGS);
    if (fd < 0)
        return NULL;
    needle__cached *block = NULL;
    if (fstat(fd, &info) == 0 && (uint64_t)info.st_size - sizeof(uint64_t) <= NEEDLE__LARGEST_RECORD)
        block = needle__cache_allocate((size_t)info.st_size - sizeof(uint64_t));
    if (block && !read_checked(&p, fd, block->data, block->size)) {
        needle__cache_unpin(block);
        block = NULL;
    }
    close(fd);
    return block;
}

void needle__disk_cache_keep_record(const needle__disk_cache *cache, const needle__disk_record *record,
                                    needle__bytes data)
{
    path p;
    start_path(&p, cache);
    int usage_fd = lock_and_book(cache, &p, cost_of(data.left + sizeof(uint64_t)));
    if (usage_fd < 0)
        return;
    name_record(&p, record);
    write_chunk(&p, data.next, data.left);
    unlock_usage(usage_fd);
}

/* `p` starts with the name of an object. */
static needle_status drop_object(path *p, needle_error *err)
{
    p->name[2] = '\0';
    DIR *folder = opendir(p->text);
    int code = folder || errno == ENOENT ? 0 : errno;
    for (const struct dirent *item; folder && (item = readdir(folder));) {
        if (strncmp(item->d_name, p->name + 3, URI_PART - 3) == 0 &&
            unlinkat(dirfd(folder), item->d_name, 0) != 0 && errno != ENOENT)
            code = errno;
    }
    if (folder)
        closedir(folder);
    return code ? needle__fail_errno(err, code, "cannot drop cached chunks in %s", p->text) : NEEDLE_OK;
}

needle_status needle__disk_cache_drop(const needle__disk_cache *cache, const char *uri, needle_error *err)
{
    path p;
    start_path(&p, cache);
    name_object(&p, uri);
    return drop_object(&p, err);
}

static int by_name(const void *left, const void *right)
{
    return strcmp(((const chunk *)left)->name, ((const chunk *)right)->name);
}

/* What the files of one object tell of its owners. */
typedef struct {
    size_t end; /* of those files in the survey */
    bool own;
    bool foreign;
} ownership;

static ownership find_owners(const survey *s, size_t first, const char *owner)
{
    char tag[NAME_SIZE];
    snprintf(tag, sizeof tag, "-%016" PRIx64 "-", hash_owner(owner));
    ownership o = {.end = first};
    for (; o.end < s->count && strncmp(s->chunks[o.end].name, s->chunks[first].name, URI_PART) == 0;
         o.end++) {
        const char *rest = s->chunks[o.end].name + URI_PART;
        bool own = strstr(rest, tag) != NULL, is_record = strchr(rest, '-') != strrchr(rest, '-');
        o.own |= own;
        o.foreign |= is_record && !own;
    }
    return o;
}

static int by_object(const void *left, const void *right)
{
    return strncmp(left, right, URI_PART);
}

/* Drops the objects that have a record of `owner`. With `kept`, which is sorted, it spares those, and also
 * drops the objects that have no record at all. */
static needle_status drop_objects(const needle__disk_cache *cache, const char *owner, const char *kept,
                                  size_t kept_count, needle_error *err)
{
    path p;
    survey s = {0};
    start_path(&p, cache);
    needle_status st = take_survey(&p, &s, by_name, err);
    for (size_t first = 0; st == NEEDLE_OK && first < s.count;) {
        const char *name = s.chunks[first].name;
        ownership o = find_owners(&s, first, owner);
        first = o.end;
        bool suspect = o.own || (kept && !o.foreign);
        if (!suspect || (kept && bsearch(name, kept, kept_count, URI_PART, by_object)))
            continue;
        memcpy(p.name, name, NAME_SIZE);
        st = drop_object(&p, err);
    }
    free(s.chunks);
    return st;
}

needle_status needle__disk_cache_drop_owner(const needle__disk_cache *cache, const char *owner,
                                            needle_error *err)
{
    return drop_objects(cache, owner, NULL, 0, err);
}

needle_status needle__disk_cache_keep_only(const needle__disk_cache *cache, const char *owner,
                                           const char *const *kept, size_t kept_count, needle_error *err)
{
    char *names = needle__calloc(kept_count + 1, URI_PART);
    if (!names)
        return needle__no_memory(err);
    path p;
    start_path(&p, cache);
    for (size_t i = 0; i < kept_count; i++) {
        name_object(&p, kept[i]);
        memcpy(names + i * URI_PART, p.name, URI_PART);
    }
    qsort(names, kept_count, URI_PART, by_object);
    needle_status st = drop_objects(cache, owner, names, kept_count, err);
    free(names);
    return st;
}

needle_status needle__store_uncache(needle_store *store, const char *uri, needle_error *err)
{
    const needle__disk_cache *cache;
    needle_status st = needle__store_disk_cache(store, &cache, err);
    if (st != NEEDLE_OK && st != NEEDLE_ENOMEM && needle__uri_is_local(uri))
        return NEEDLE_OK; /* local files are read without a cache that cannot be set up */
    return cache ? needle__disk_cache_drop(cache, uri, err) : st;
}
