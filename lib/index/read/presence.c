#include "index/read/presence.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/memory.h"
#include "base/system.h"

enum { RENEW_MS = 60000, VALID_MS = 3 * RENEW_MS, MARKER_SIZE = 64, ASK_SLOTS = 64 };

/* Counts this process's requests by a hash of the root. A collision only costs a poll. */
static _Atomic uint64_t asks[ASK_SLOTS];

static _Atomic uint64_t *asks_of(const needle__index_root *index_root)
{
    return &asks[needle__hash(index_root->root, strlen(index_root->root), 0) % ASK_SLOTS];
}

static char *marker_uri(const needle__index_root *index_root)
{
    return needle__format("%s/.follower", index_root->root);
}

static void lock_marker(needle__presence *presence, const char *path)
{
    needle__presence_withdraw(presence);
    presence->fd = open(path, O_RDONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0666);
    if (presence->fd >= 0 && fcntl(presence->fd, F_OFD_SETLK, &(struct flock){.l_type = F_RDLCK}) != 0)
        needle__presence_withdraw(presence);
}

/* The marker holds its format's version, and when it expires in milliseconds since 1970. */
static void renew_marker(needle__presence *presence, const needle__index_root *index_root, const char *uri,
                         const needle__control *control)
{
    char text[MARKER_SIZE];
    int size = snprintf(text, sizeof text, "1 %" PRId64 "\n", needle__wall_ms() + VALID_MS);
    presence->renewed_ns = needle__monotonic_ns();
    (void)needle__store_put(index_root->store, uri, (needle__bytes){(const uint8_t *)text, (size_t)size},
                            NEEDLE__PUT_ALWAYS, NULL, control, NULL);
}

static bool is_announced(const needle__presence *presence)
{
    struct stat info;
    if (presence->fd >= 0)
        return fstat(presence->fd, &info) == 0 && info.st_nlink > 0;
    return presence->renewed_ns && needle__monotonic_ns() - presence->renewed_ns < RENEW_MS * 1000000ULL;
}

void needle__presence_announce(needle__presence *presence, const needle__index_root *index_root,
                               const needle__control *control)
{
    char *uri = is_announced(presence) ? NULL : marker_uri(index_root);
    if (!uri)
        return;
    if (needle__uri_is_local(uri))
        lock_marker(presence, uri);
    else
        renew_marker(presence, index_root, uri, control);
    free(uri);
    (void)needle__presence_was_asked(presence, index_root);
}

void needle__presence_withdraw(needle__presence *presence)
{
    if (presence->fd >= 0)
        close(presence->fd);
    presence->fd = -1;
}

bool needle__presence_was_asked(needle__presence *presence, const needle__index_root *index_root)
{
    struct stat info;
    uint64_t before = presence->asks;
    presence->asks = *asks_of(index_root);
    if (presence->fd >= 0 && fstat(presence->fd, &info) == 0)
        presence->asks += (uint64_t)info.st_mtim.tv_sec * 1000000000 + (uint64_t)info.st_mtim.tv_nsec;
    return presence->asks != before;
}

static bool touch_if_locked(const char *path)
{
    struct flock lock = {.l_type = F_WRLCK};
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    bool locked = fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    if (locked)
        (void)futimens(fd, NULL); /* a reader who may not write waits for the next poll */
    close(fd);
    return locked;
}

static bool is_valid(needle_store *store, const char *uri, const needle__control *control)
{
    needle__buf text = {0};
    needle__identity identity;
    bool valid = false;
    if (needle__store_get(store, uri, MARKER_SIZE, &text, &identity, control, NULL) == NEEDLE_OK) {
        const char *marker = needle__buf_string(&text);
        valid = marker && strncmp(marker, "1 ", 2) == 0 && strtoll(marker + 2, NULL, 10) > needle__wall_ms();
    }
    needle__buf_release(&text);
    return valid;
}

bool needle__presence_ask(const needle__index_root *index_root, const needle__control *control)
{
    ++*asks_of(index_root);
    char *uri = marker_uri(index_root);
    if (!uri)
        return false;
    bool present =
        needle__uri_is_local(uri) ? touch_if_locked(uri) : is_valid(index_root->store, uri, control);
    free(uri);
    return present;
}
