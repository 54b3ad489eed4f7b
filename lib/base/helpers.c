#include "base/helpers.h"

#include <assert.h>
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <time.h>

#include "base/cores.h"
#include "base/memory.h"

enum {
    MAX_HELPERS = 64,
    IDLE_SECONDS = 1,
    SPIN_NS = 100000,       /* about what it costs to put a virtual core to sleep and to wake it */
    RECRUIT_NS = 500000,    /* between one call's looks for an idle core */
    CGROUP_NS = 1000000000, /* between readings of the CPU limit, which can change */
};

typedef struct {
    needle__tasks tasks;
    size_t most_workers;
    atomic_size_t cores; /* that the process may keep busy */
    atomic_uint workers; /* a bit for each number that a helper has; written under the pool's lock */
    bool recruited;      /* some helper was called */
    pthread_cond_t all_left;
} job;

typedef enum { ABSENT, IDLE, CALLED, WORKING, DISMISSED } helper_state;

typedef struct {
    _Atomic helper_state state; /* written under the pool's lock */
    bool asleep;
    job *job;
    size_t worker;
    pthread_t thread;
    pthread_cond_t wake;
    cpu_set_t affinity;
} helper;

static struct {
    pthread_mutex_t lock;
    helper helpers[MAX_HELPERS];
    size_t cgroup_cores;
    uint64_t cgroup_read_ns;
    atomic_size_t busy; /* callers, and helpers that are called or working */
    atomic_size_t assumed_cores;
    _Atomic uint64_t joined;
} pool = {.lock = PTHREAD_MUTEX_INITIALIZER};

static _Thread_local bool counted; /* this thread is among `pool.busy` */
static pthread_once_t fork_watch = PTHREAD_ONCE_INIT;
static bool forks_are_safe; /* without which no helper starts */

static void lock_pool(void)
{
    pthread_mutex_lock(&pool.lock);
}

static void unlock_pool(void)
{
    pthread_mutex_unlock(&pool.lock);
}

static void forget_parents_helpers(void)
{
    for (size_t i = 0; i < MAX_HELPERS; i++)
        pool.helpers[i].state = ABSENT;
    pool.busy = counted;
    pool.cgroup_read_ns = 0;
    unlock_pool();
}

static void watch_forks(void)
{
    forks_are_safe = pthread_atfork(lock_pool, unlock_pool, forget_parents_helpers) == 0;
}

/* Lets any other thread have the core meanwhile. Returns false once the time is up. */
static bool spin_until(uint64_t deadline_ns)
{
    sched_yield();
    return needle__monotonic_ns() < deadline_ns;
}

/* Takes a helper off its job, which may end as soon as the pool is unlocked. */
static void make_idle(helper *h)
{
    job *j = h->job;
    h->job = NULL;
    h->state = IDLE;
    pool.busy--;
    j->workers &= ~(1U << h->worker);
    pthread_cond_signal(&j->all_left);
}

/* Waits with the pool locked. Returns NULL if the helper is to end. A lookup makes a call for each file, so
 * the next call is often just about to come. */
static job *await_call(helper *h)
{
    unlock_pool();
    uint64_t spin_end = needle__monotonic_ns() + SPIN_NS;
    while (h->state == IDLE && spin_until(spin_end))
        continue;
    lock_pool();

    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += IDLE_SECONDS;
    h->asleep = true;
    for (int code = 0; h->state == IDLE && code != ETIMEDOUT;)
        code = pthread_cond_timedwait(&h->wake, &pool.lock, &deadline);
    h->asleep = false;
    return h->state == CALLED ? h->job : NULL;
}

static void *serve(void *argument)
{
    helper *h = argument;
    counted = true;
    pthread_setname_np(pthread_self(), "needle-helper");
    lock_pool();
    for (job *j; (j = await_call(h));) {
        h->state = WORKING;
        pool.joined++;
        unlock_pool();
        while (pool.busy <= j->cores && needle__tasks_run_next(&j->tasks, h->worker))
            continue;
        lock_pool();
        make_idle(h);
    }
    if (h->state == IDLE)
        pthread_detach(pthread_self());
    pthread_cond_destroy(&h->wake);
    h->state = ABSENT;
    unlock_pool();
    return NULL;
}

static bool start(helper *h)
{
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&h->wake, &monotonic);
    pthread_condattr_destroy(&monotonic);
    CPU_ZERO(&h->affinity);
    h->asleep = false;

    /* A fault's signal goes to the thread that caused it, and blocking it would bypass the program's handler.
     */
    static const int faults[] = {SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS};
    sigset_t blocked, before;
    sigfillset(&blocked);
    for (size_t i = 0; i < NEEDLE__COUNT(faults); i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    bool started = pthread_create(&h->thread, NULL, serve, h) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!started)
        pthread_cond_destroy(&h->wake);
    return started;
}

static helper *find_in_state(helper_state state)
{
    for (size_t i = 0; i < MAX_HELPERS; i++) {
        if (pool.helpers[i].state == state)
            return &pool.helpers[i];
    }
    return NULL;
}

static bool call_helper(job *j, const cpu_set_t *affinity)
{
    helper *h = find_in_state(IDLE);
    if (!h) {
        h = find_in_state(ABSENT);
        if (!h || !start(h))
            return false;
    }
    if (!CPU_EQUAL(affinity, &h->affinity) &&
        pthread_setaffinity_np(h->thread, sizeof *affinity, affinity) == 0)
        h->affinity = *affinity;
    h->job = j;
    h->worker = (size_t)__builtin_ctz(~(j->workers | 1));
    assert(h->worker < j->most_workers);
    h->state = CALLED;
    j->workers |= 1U << h->worker;
    j->recruited = true;
    pool.busy++;
    pthread_cond_signal(&h->wake);
    return true;
}

static size_t allowed_cores(const cpu_set_t *affinity, uint64_t now)
{
    if (pool.cgroup_read_ns == 0 || now > pool.cgroup_read_ns + CGROUP_NS) {
        pool.cgroup_cores = needle__cgroup_cores("");
        pool.cgroup_read_ns = now;
    }
    return NEEDLE__MIN((size_t)CPU_COUNT(affinity), pool.cgroup_cores);
}

static size_t spinning_helpers(void)
{
    size_t count = 0;
    for (size_t i = 0; i < MAX_HELPERS; i++)
        count += pool.helpers[i].state == IDLE && !pool.helpers[i].asleep;
    return count;
}

/* Counts the cores that helpers may take beside `busy` threads of this process. Sets *allowed to the cores
 * that the process may keep busy, and *affinity to the caller's. */
static size_t spare_cores(size_t busy, uint64_t now, size_t *allowed, cpu_set_t *affinity)
{
    pthread_once(&fork_watch, watch_forks);
    size_t assumed = pool.assumed_cores;
    if (!forks_are_safe || sched_getaffinity(0, sizeof *affinity, affinity) != 0)
        return 0;
    if (!assumed && busy >= (size_t)CPU_COUNT(affinity))
        return 0;
    lock_pool();
    *allowed = assumed ? assumed : allowed_cores(affinity, now);
    size_t spinning = spinning_helpers();
    unlock_pool();
    if (busy >= *allowed)
        return 0;
    size_t idle = assumed ? assumed : needle__idle_cores(spinning);
    return NEEDLE__MIN(idle, *allowed - busy);
}

/* Calls a helper for each idle core that the job can use. */
static void recruit(job *j, uint64_t now)
{
    size_t started = j->tasks.next;
    size_t left = j->tasks.count - NEEDLE__MIN(started, j->tasks.count);
    size_t wanted = NEEDLE__MIN(j->most_workers, left);
    size_t workers = 1 + (size_t)__builtin_popcount(j->workers);
    cpu_set_t affinity;
    size_t allowed = 0;
    size_t idle = workers < wanted ? spare_cores(pool.busy, now, &allowed, &affinity) : 0;
    if (idle == 0)
        return;
    j->cores = allowed;

    /* Linux tends to wake a thread on the waker's core, where the two would take turns. */
    int own_core = sched_getcpu();
    if (own_core >= 0 && CPU_COUNT(&affinity) > 1)
        CPU_CLR((size_t)own_core, &affinity);
    lock_pool();
    for (; idle > 0 && workers < wanted && pool.busy < j->cores && call_helper(j, &affinity); idle--)
        workers++;
    unlock_pool();
}

/* Withdraws the calls that no helper has answered, and waits for the helpers that are in their last task. */
static void dismiss(job *j)
{
    lock_pool();
    for (size_t i = 0; i < MAX_HELPERS; i++) {
        if (pool.helpers[i].state == CALLED && pool.helpers[i].job == j)
            make_idle(&pool.helpers[i]);
    }
    unlock_pool();
    uint64_t spin_end = needle__monotonic_ns() + SPIN_NS;
    while (j->workers != 0 && spin_until(spin_end))
        continue;

    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state); /* the helpers use this thread's stack */
    lock_pool();
    while (j->workers != 0)
        pthread_cond_wait(&j->all_left, &pool.lock);
    unlock_pool();
    pthread_setcancelstate(cancel_state, NULL);
}

needle_status needle__helpers_run(size_t tasks, size_t threads, needle__task_fn run, void *context,
                                  needle_error *err)
{
    pthread_once(&fork_watch, watch_forks);
    job j = {.tasks = needle__tasks_make(tasks, run, context),
             .most_workers = threads ? NEEDLE__MIN(threads, NEEDLE__MAX_WORKERS) : NEEDLE__MAX_WORKERS,
             .all_left = PTHREAD_COND_INITIALIZER};
    bool nested = counted;
    pool.busy += !nested;
    counted = true;

    uint64_t next_look_ns = 0;
    do {
        uint64_t now = needle__monotonic_ns();
        if (now >= next_look_ns) {
            recruit(&j, now);
            next_look_ns = now + RECRUIT_NS;
        }
    } while (needle__tasks_run_next(&j.tasks, 0));
    if (j.recruited)
        dismiss(&j);

    counted = nested;
    pool.busy -= !nested;
    pthread_cond_destroy(&j.all_left);
    return needle__tasks_status(&j.tasks, err);
}

bool needle__helpers_available(void)
{
    size_t allowed;
    cpu_set_t affinity;
    return spare_cores(pool.busy + !counted, needle__monotonic_ns(), &allowed, &affinity) > 0;
}

/* Ends the idle helpers at exit, and before a module that has the static library in it is unloaded. A
 * program that exits in the middle of a lookup may hold the lock, and must not wait for it. */
__attribute__((destructor)) static void end_helpers(void)
{
    uint64_t give_up_ns = needle__monotonic_ns() + (uint64_t)SPIN_NS * 100;
    while (find_in_state(IDLE) && needle__monotonic_ns() < give_up_ns) {
        if (pthread_mutex_trylock(&pool.lock) != 0)
            continue;
        helper *h = find_in_state(IDLE);
        pthread_t thread = h ? h->thread : pthread_self();
        if (h) {
            h->state = DISMISSED;
            pthread_cond_signal(&h->wake);
        }
        unlock_pool();
        if (h)
            pthread_join(thread, NULL);
    }
}

void needle__helpers_assume_cores(size_t cores)
{
    pool.assumed_cores = cores;
}

uint64_t needle__helpers_joined(void)
{
    return pool.joined;
}
