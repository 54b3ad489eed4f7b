#include "sql/pool.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/system.h"
#include "sql/fork_server.h"

enum { MOST_IDLE = 16, SPARES = 3, FRESH_TRIES = 3, LONGEST_GREETING = 4096 };

typedef struct {
    needle__worker *items[MOST_IDLE]; /* the oldest first */
    size_t count;
} queue;

static struct {
    pthread_mutex_t lock;
    needle__fork_server server;
    queue idle, spares;
    uint64_t generation; /* counts the times that all workers were dismissed */
    uint64_t owners;     /* that this process has served */
    bool exiting;
} pool = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void free_worker(needle__worker *worker)
{
    for (size_t i = 0; i < worker->lane_count; i++)
        close(worker->lanes[i]);
    if (worker->pidfd >= 0)
        close(worker->pidfd);
    if (worker->slots)
        munmap(worker->slots, worker->slot_count * NEEDLE__WIRE_SLOT_BYTES);
    free(worker->owner);
    free(worker);
}

/* One that has not said hello has had no query either, and exits at the end of its lane. */
void needle__worker_kill(const needle__worker *worker)
{
    if (worker->pidfd >= 0)
        pidfd_send_signal(worker->pidfd, SIGKILL, NULL, 0);
    for (size_t i = 0; i < worker->lane_count; i++)
        shutdown(worker->lanes[i], SHUT_RDWR);
}

void needle__worker_retire(needle__worker *worker)
{
    needle__worker_kill(worker);
    free_worker(worker);
}

static needle__worker *take_at(queue *q, size_t place)
{
    needle__worker *worker = q->items[place];
    memmove((void *)&q->items[place], (const void *)&q->items[place + 1],
            (--q->count - place) * sizeof(needle__worker *));
    return worker;
}

static void empty_queues(void (*dispose)(needle__worker *))
{
    while (pool.idle.count > 0)
        dispose(take_at(&pool.idle, 0));
    while (pool.spares.count > 0)
        dispose(take_at(&pool.spares, 0));
    pool.generation++;
}

static void dismiss_all(void)
{
    empty_queues(needle__worker_retire);
    needle__fork_server_stop(&pool.server);
}

static void lock_pool(void)
{
    pthread_mutex_lock(&pool.lock);
}

static void unlock_pool(void)
{
    pthread_mutex_unlock(&pool.lock);
}

static void forget_all_in_child(void)
{
    empty_queues(free_worker);
    needle__fork_server_forget(&pool.server);
    unlock_pool();
}

static void watch_forks(void)
{
    pthread_atfork(lock_pool, unlock_pool, forget_all_in_child);
}

__attribute__((destructor)) static void stop_at_exit(void)
{
    lock_pool();
    pool.exiting = true;
    dismiss_all();
    unlock_pool();
}

static void enter_pool(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    lock_pool();
    if (needle__fork_server_is_outdated(&pool.server))
        dismiss_all();
}

static needle_status add_spare(bool ahead, needle_error *err)
{
    if (pool.exiting)
        return needle__fail(err, NEEDLE_ECANCELLED, "the program is exiting");
    needle__worker *worker = needle__malloc(sizeof *worker);
    if (!worker)
        return needle__no_memory(err);
    *worker = (needle__worker){.pidfd = -1, .lane_count = 1, .generation = pool.generation};
    needle_status st = needle__fork_server_ask(&pool.server, ahead, &worker->lanes[0], err);
    if (st == NEEDLE_OK)
        pool.spares.items[pool.spares.count++] = worker;
    else
        free(worker);
    return st;
}

void needle__pool_warm(void)
{
    enter_pool();
    if (pool.spares.count == 0)
        (void)add_spare(false, NULL);
    unlock_pool();
}

void needle__pool_empty(void)
{
    lock_pool();
    empty_queues(needle__worker_retire);
    unlock_pool();
}

static needle__worker *take_idle(const char *owner)
{
    for (size_t i = pool.idle.count; i-- > 0;) {
        if (strcmp(pool.idle.items[i]->owner, owner) == 0)
            return take_at(&pool.idle, i);
    }
    return NULL;
}

/* *fresh says that the worker was forked for this call. */
static needle_status take_spare(const char *owner, needle__worker **out, bool *fresh, needle_error *err)
{
    *fresh = pool.spares.count == 0;
    if (*fresh)
        NEEDLE__TRY(add_spare(false, err));
    char *copy = needle__strdup(owner);
    if (!copy)
        return needle__no_memory(err);
    *out = take_at(&pool.spares, 0);
    (*out)->owner = copy;
    return NEEDLE_OK;
}

static needle_status take(const char *owner, needle__worker **out, bool *fresh, needle_error *err)
{
    enter_pool();
    *out = take_idle(owner);
    *fresh = false;
    needle_status st = *out ? NEEDLE_OK : take_spare(owner, out, fresh, err);
    unlock_pool();
    return st;
}

/* A program that serves a single owner pays for no spare. */
static void replace_spares(void)
{
    lock_pool();
    pool.owners++;
    while (pool.owners > 1 && pool.spares.count < SPARES && add_spare(true, NULL) == NEEDLE_OK)
        continue;
    unlock_pool();
}

static needle_status expect(needle__worker *worker, needle__wire_kind kind, int *descriptor,
                            const needle__control *control, needle_error *err)
{
    needle__message message = {0};
    needle_status st =
        needle__wire_receive(worker->lanes[0], LONGEST_GREETING, &message, descriptor, control, err);
    if (st == NEEDLE_OK && message.kind == NEEDLE__WIRE_FAILED)
        st = needle__wire_take_failure(&message, err);
    else if (st == NEEDLE_OK && (message.kind != kind || (descriptor && *descriptor < 0)))
        st = needle__wire_broken(err);
    needle__buf_release(&message.body);
    return st;
}

/* A server that cannot make workers is stopped, so that the next query finds whatever has been mended. */
static needle_status greet(needle__worker *worker, const needle__control *control, needle_error *err)
{
    needle_status st = expect(worker, NEEDLE__WIRE_HELLO, &worker->pidfd, control, err);
    if (st != NEEDLE_EUNSUPPORTED)
        return st;
    lock_pool();
    if (worker->generation == pool.generation)
        dismiss_all();
    unlock_pool();
    return st;
}

static needle_status hand_over(needle__worker *worker, const needle__buf *query,
                               const needle__control *control, needle_error *err)
{
    needle__buf borrowed = *query;
    bool is_new = worker->pidfd < 0;
    if (is_new)
        NEEDLE__TRY(greet(worker, control, err));
    NEEDLE__TRY(needle__wire_send(worker->lanes[0], &borrowed, -1, control, err));
    NEEDLE__TRY(expect(worker, NEEDLE__WIRE_STARTED, NULL, control, err));
    if (is_new)
        replace_spares();
    return NEEDLE_OK;
}

needle_status needle__pool_start(const char *owner, const needle__buf *query, const needle__control *control,
                                 needle__worker **out, needle_error *err)
{
    for (size_t fresh_failures = 0;;) {
        bool fresh;
        NEEDLE__TRY(take(owner, out, &fresh, err));
        needle_status st = hand_over(*out, query, control, err);
        if (st == NEEDLE_OK)
            return st;
        needle__worker_retire(*out);
        *out = NULL;
        fresh_failures += fresh;
        if (st != NEEDLE_EIO || fresh_failures == FRESH_TRIES)
            return st;
    }
}

void needle__pool_keep(needle__worker *worker)
{
    needle__worker *dropped = NULL;
    lock_pool();
    if (worker->generation != pool.generation) {
        dropped = worker;
    } else {
        if (pool.idle.count == MOST_IDLE)
            dropped = take_at(&pool.idle, 0);
        pool.idle.items[pool.idle.count++] = worker;
    }
    unlock_pool();
    if (dropped)
        needle__worker_retire(dropped);
}

/* Sends a descriptor, and closes it. */
static needle_status give(const needle__worker *worker, needle__wire_kind kind, int descriptor,
                          const needle__control *control, needle_error *err)
{
    needle__buf message = {0};
    size_t start = needle__wire_begin(&message, kind);
    if (kind == NEEDLE__WIRE_MEMORY)
        needle__buf_varint(&message, worker->slot_count);
    needle__wire_end(&message, start);
    needle_status st = needle__wire_send(worker->lanes[0], &message, descriptor, control, err);
    needle__buf_release(&message);
    close(descriptor);
    return st;
}

/* The seals leave the worker no way to write to the memory, or to shrink it under us. -1 after a failure. */
static int map_slots(needle__worker *worker, size_t count)
{
    size_t size = count * NEEDLE__WIRE_SLOT_BYTES;
    int memory = memfd_create("needle-sql", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (memory < 0)
        return -1;
    void *slots = MAP_FAILED;
    if (ftruncate(memory, (off_t)size) == 0)
        slots = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, memory, 0);
    if (slots != MAP_FAILED) {
        worker->slots = slots;
        worker->slot_count = count;
        if (fcntl(memory, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_FUTURE_WRITE | F_SEAL_SEAL) == 0)
            return memory;
    }
    int code = errno;
    close(memory);
    errno = code;
    return -1;
}

needle_status needle__worker_widen(needle__worker *worker, const needle__control *control, needle_error *err)
{
    size_t lanes = NEEDLE__MIN(needle__core_count(), NEEDLE__WIRE_MOST_LANES);
    int memory = map_slots(worker, lanes * NEEDLE__WIRE_SLOTS_PER_LANE);
    if (memory < 0)
        return needle__fail_errno(err, errno, "cannot share memory with the query's worker process");
    NEEDLE__TRY(give(worker, NEEDLE__WIRE_MEMORY, memory, control, err));

    /* A lack of descriptors only makes the query slower. */
    int ends[2];
    while (worker->lane_count < lanes && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0) {
        worker->lanes[worker->lane_count++] = ends[0];
        NEEDLE__TRY(give(worker, NEEDLE__WIRE_LANE, ends[1], control, err));
    }
    return NEEDLE_OK;
}
