/* What Linux says about the cores that a process can use: its cgroup's CPU limit, and the machine's load.
 * Both functions return SIZE_MAX where the kernel does not tell. */
#ifndef NEEDLE_BASE_CORES_H
#define NEEDLE_BASE_CORES_H

#include <stddef.h>

/* Counts the whole cores that the CPU limits of this process's cgroup and of its ancestors allow, which is
 * at least 1. `root` stands before the paths /proc and /sys, and is "" except in tests. */
size_t needle__cgroup_cores(const char *root);

/* Counts the machine's cores that have no thread to run at this instant. Up to `ignored` of the running
 * threads are not counted as load. */
size_t needle__idle_cores(size_t ignored);

#endif
