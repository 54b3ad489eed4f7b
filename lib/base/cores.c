#include "base/cores.h"

#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"

/* Reads the start of a small file as a string, which is empty if the file cannot be read. */
static char *read_text(const char *folder, const char *name, char *text, size_t capacity)
{
    char path[PATH_MAX];
    text[0] = '\0';
    if ((size_t)snprintf(path, sizeof path, "%s/%s", folder, name) >= sizeof path)
        return text;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return text;
    ssize_t got = read(fd, text, capacity - 1);
    text[NEEDLE__MAX(got, 0)] = '\0';
    close(fd);
    return text;
}

/* Version 2 has "QUOTA PERIOD" in one file, and "max" for no quota. Version 1 has two files, and -1. */
static size_t cores_of_group(const char *folder)
{
    char text[64], *rest;
    long long quota = strtoll(read_text(folder, "cpu.max", text, sizeof text), &rest, 10);
    long long period = strtoll(rest, NULL, 10);
    if (text[0] == '\0') {
        quota = strtoll(read_text(folder, "cpu.cfs_quota_us", text, sizeof text), NULL, 10);
        period = strtoll(read_text(folder, "cpu.cfs_period_us", text, sizeof text), NULL, 10);
    }
    if (quota <= 0 || period <= 0)
        return SIZE_MAX;
    return (size_t)NEEDLE__MAX(quota / period, 1);
}

/* A container may see its own group at the mount point, so folders that do not exist are passed over. */
static size_t cores_of_ancestors(const char *root, const char *mount, const char *group)
{
    char folder[PATH_MAX];
    if ((size_t)snprintf(folder, sizeof folder, "%s%s%s", root, mount, group) >= sizeof folder)
        return SIZE_MAX;
    char *below_mount = folder + strlen(root) + strlen(mount);
    size_t fewest = cores_of_group(folder);
    for (char *slash; (slash = strrchr(below_mount, '/'));) {
        *slash = '\0';
        size_t cores = cores_of_group(folder);
        fewest = NEEDLE__MIN(fewest, cores);
    }
    return fewest;
}

static bool lists_cpu(char *controllers)
{
    for (const char *name; (name = strsep(&controllers, ","));) {
        if (strcmp(name, "cpu") == 0)
            return true;
    }
    return false;
}

/* Each line of /proc/self/cgroup is "ID:CONTROLLERS:PATH", with no controllers for version 2: cgroups(7). */
size_t needle__cgroup_cores(const char *root)
{
    char text[4096];
    char *lines = read_text(root, "proc/self/cgroup", text, sizeof text);
    size_t fewest = SIZE_MAX;
    for (char *line; (line = strsep(&lines, "\n"));) {
        strsep(&line, ":");
        char *controllers = strsep(&line, ":");
        if (!line)
            continue;
        size_t cores = SIZE_MAX;
        if (controllers[0] == '\0')
            cores = cores_of_ancestors(root, "/sys/fs/cgroup", line);
        else if (lists_cpu(controllers))
            cores = cores_of_ancestors(root, "/sys/fs/cgroup/cpu", line);
        fewest = NEEDLE__MIN(fewest, cores);
    }
    return fewest;
}

static size_t online_cores(void)
{
    static atomic_long known;
    if (known == 0)
        known = sysconf(_SC_NPROCESSORS_ONLN);
    return (size_t)NEEDLE__MAX(known, 1);
}

/* After its three averages, /proc/loadavg has the number of threads that are running or ready to. */
size_t needle__idle_cores(size_t ignored)
{
    char text[128];
    char *rest = read_text("/proc", "loadavg", text, sizeof text);
    for (int field = 0; field < 3; field++)
        strsep(&rest, " ");
    size_t running = rest ? strtoul(rest, NULL, 10) : 0;
    if (running == 0) /* the caller is running, so this is a sandbox's made-up figure */
        return SIZE_MAX;
    running -= NEEDLE__MIN(ignored, running - 1);
    size_t online = online_cores();
    return online - NEEDLE__MIN(running, online);
}
