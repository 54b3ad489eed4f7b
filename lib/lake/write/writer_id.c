#include "lake/write/writer_id.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/system.h"

static bool read_text(const char *path, char *out, size_t size)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = fd >= 0 ? read(fd, out, size - 1) : -1;
    if (fd >= 0)
        close(fd);
    out[got > 0 ? got : 0] = '\0';
    return got > 0;
}

/* Process ids mean the same within one boot and one namespace. */
static uint64_t this_machine(void)
{
    char boot[64];
    struct stat space;
    if (!read_text("/proc/sys/kernel/random/boot_id", boot, sizeof boot) ||
        stat("/proc/self/ns/pid", &space) != 0)
        return 0;
    return needle__hash(boot, strlen(boot), space.st_ino);
}

/* When a process started, which tells it from a later one with the same id; 0 if that cannot be read. */
static uint64_t start_of(uint64_t pid)
{
    enum { FIELDS_AFTER_NAME = 20 };
    char path[48], line[1024];
    (void)snprintf(path, sizeof path, "/proc/%" PRIu64 "/stat", pid);
    const char *field = read_text(path, line, sizeof line) ? strrchr(line, ')') : NULL;
    for (int i = 0; field && i < FIELDS_AFTER_NAME; i++)
        field = strchr(field + 1, ' ');
    return field ? strtoull(field, NULL, 10) : 0;
}

needle_status needle__writer_id_make(needle__writer_id *out, needle_error *err)
{
    uint64_t random, pid = (uint64_t)getpid();
    NEEDLE__TRY(needle__random(&random, sizeof random, err));
    (void)snprintf(out->text, sizeof out->text, "%" PRIx64 ":%" PRIx64 ":%" PRIx64 ":%" PRIx64,
                   this_machine(), pid, start_of(pid), random);
    return NEEDLE_OK;
}

bool needle__writer_id_is_gone(const char *id)
{
    uint64_t fields[3];
    for (size_t i = 0; i < 3; i++) {
        char *end;
        fields[i] = strtoull(id, &end, 16);
        if (*end != ':' || fields[i] == 0)
            return false;
        id = end + 1;
    }
    if (fields[0] != this_machine() || fields[1] > INT32_MAX)
        return false;
    uint64_t start = start_of(fields[1]);
    return start ? start != fields[2] : kill((pid_t)fields[1], 0) != 0 && errno == ESRCH;
}
