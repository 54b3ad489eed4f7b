#include "base/system.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/random.h>
#include <time.h>

#include "base/memory.h"

uint64_t needle__monotonic_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

int64_t needle__wall_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

needle_status needle__random(void *out, size_t size, needle_error *err)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = getrandom((char *)out + done, size - done, 0);
        if (got < 0 && errno != EINTR)
            return needle__fail_errno(err, errno, "getrandom");
        done += got > 0 ? (size_t)got : 0;
    }
    return NEEDLE_OK;
}

size_t needle__core_count(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? (size_t)CPU_COUNT(&cores) : 1;
}

needle__tasks needle__tasks_make(size_t count, needle__task_fn run, void *context)
{
    return (needle__tasks){.run = run,
                           .context = context,
                           .count = count,
                           .lock = PTHREAD_MUTEX_INITIALIZER,
                           .failed_task = SIZE_MAX};
}

bool needle__tasks_run_next(needle__tasks *tasks, size_t worker)
{
    size_t task = atomic_fetch_add(&tasks->next, 1);
    if (task >= tasks->count)
        return false;
    needle_error err;
    err.message[0] = '\0';
    err.status = tasks->run(tasks->context, task, worker, &err);
    if (err.status == NEEDLE_OK)
        return true;
    atomic_store(&tasks->next, tasks->count);
    pthread_mutex_lock(&tasks->lock);
    if (task < tasks->failed_task) {
        tasks->failed_task = task;
        tasks->failure = err;
    }
    pthread_mutex_unlock(&tasks->lock);
    return true;
}

needle_status needle__tasks_status(const needle__tasks *tasks, needle_error *err)
{
    if (tasks->failure.status != NEEDLE_OK && err)
        *err = tasks->failure;
    return tasks->failure.status;
}

typedef struct {
    needle__tasks tasks;
    atomic_size_t next_worker;
} crew;

static void *work(void *argument)
{
    crew *c = argument;
    size_t worker = atomic_fetch_add(&c->next_worker, 1);
    while (needle__tasks_run_next(&c->tasks, worker))
        continue;
    return NULL;
}

needle_status needle__parallel(size_t tasks, size_t threads, needle__task_fn run, void *context,
                               needle_error *err)
{
    crew c = {.tasks = needle__tasks_make(tasks, run, context)};
    threads = NEEDLE__MIN(threads, tasks);
    pthread_t *others = threads > 1 ? needle__calloc(threads - 1, sizeof *others) : NULL;

    /* A thread that cannot start only makes the work slower. */
    size_t started = 0;
    while (others && started < threads - 1 && pthread_create(&others[started], NULL, work, &c) == 0)
        started++;
    work(&c);
    while (started > 0)
        pthread_join(others[--started], NULL);
    free(others);
    return needle__tasks_status(&c.tasks, err);
}
