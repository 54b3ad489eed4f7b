#include "store/remote/transport/event_loop.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/system.h"

enum { LEAST_ALLOWANCE = 8, MOST_CONNECTIONS = 8192, EVENTS_AT_ONCE = 64 };

static struct {
    pthread_mutex_t lock;
    needle__event_loop *idle;      /* the most recently used first */
    needle__event_loop *inherited; /* the parent's, which stay reachable and untouched */
    size_t users, busy;
    size_t allowed; /* the sum of all allowances */
    bool starved;   /* a loop got less than its share */
    atomic_uint epoch;
} pool = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void lock_pool(void)
{
    pthread_mutex_lock(&pool.lock);
}

static void unlock_pool(void)
{
    pthread_mutex_unlock(&pool.lock);
}

/* Closing a loop here would end the parent's TLS sessions, and edit the epoll set that the two share. */
static void forget_parents_loops(void)
{
    for (needle__event_loop *loop; (loop = pool.idle);) {
        pool.idle = loop->next;
        loop->next = pool.inherited;
        pool.inherited = loop;
    }
    pool.busy = pool.allowed = 0;
    atomic_fetch_add(&pool.epoch, 1);
    unlock_pool();
}

static void watch_forks(void)
{
    pthread_atfork(lock_pool, unlock_pool, forget_parents_loops);
}

unsigned needle__fork_epoch(void)
{
    return atomic_load_explicit(&pool.epoch, memory_order_relaxed);
}

static int on_socket(CURL *easy, curl_socket_t socket, int what, void *context, void *socket_context)
{
    const needle__event_loop *loop = context;
    (void)easy;
    (void)socket_context;
    struct epoll_event event = {.data.fd = socket};
    event.events = (what & CURL_POLL_IN ? EPOLLIN : 0) | (what & CURL_POLL_OUT ? EPOLLOUT : 0);
    /* A socket that cannot be watched stalls, and its request is retried. */
    if (what == CURL_POLL_REMOVE)
        epoll_ctl(loop->epoll, EPOLL_CTL_DEL, socket, NULL);
    else if (epoll_ctl(loop->epoll, EPOLL_CTL_ADD, socket, &event) != 0 && errno == EEXIST)
        epoll_ctl(loop->epoll, EPOLL_CTL_MOD, socket, &event);
    return 0;
}

static int on_timer(CURLM *multi, long ms, void *context)
{
    needle__event_loop *loop = context;
    (void)multi;
    loop->timer_ns = ms < 0 ? UINT64_MAX : needle__monotonic_ns() + (uint64_t)ms * 1000000;
    return 0;
}

static void close_loops(needle__event_loop *loop)
{
    for (needle__event_loop *next; loop; loop = next) {
        next = loop->next;
        while (loop->spare_count > 0)
            needle__curl.easy_cleanup(loop->spare[--loop->spare_count]);
        if (loop->multi)
            needle__curl.multi_cleanup(loop->multi);
        if (loop->epoll >= 0)
            close(loop->epoll);
        free(loop->spare);
        free(loop);
    }
}

static needle_status open_loop(needle__event_loop **out, needle_error *err)
{
    needle__event_loop *loop = needle__calloc(1, sizeof *loop);
    if (!loop)
        return needle__no_memory(err);
    loop->timer_ns = UINT64_MAX;
    loop->multi = needle__curl.multi_init();
    loop->epoll = epoll_create1(EPOLL_CLOEXEC);
    if (!loop->multi || loop->epoll < 0) {
        needle__fail_errno(err, loop->epoll < 0 ? errno : ENOMEM, "cannot wait for the network");
        close_loops(loop);
        return NEEDLE_EIO;
    }
    needle__curl.multi_setopt(loop->multi, CURLMOPT_SOCKETFUNCTION, on_socket);
    needle__curl.multi_setopt(loop->multi, CURLMOPT_SOCKETDATA, loop);
    needle__curl.multi_setopt(loop->multi, CURLMOPT_TIMERFUNCTION, on_timer);
    needle__curl.multi_setopt(loop->multi, CURLMOPT_TIMERDATA, loop);
    needle__curl.multi_setopt(loop->multi, CURLMOPT_PIPELINING, (long)CURLPIPE_NOTHING);
    *out = loop;
    return NEEDLE_OK;
}

needle_status needle__event_loops_join(needle_error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    NEEDLE__TRY(needle__curl_load(err));
    pthread_once(&once, watch_forks);
    lock_pool();
    pool.users++;
    unlock_pool();
    return NEEDLE_OK;
}

/* The caller holds the lock. */
static void retire_idle_loop(needle__event_loop **retired)
{
    needle__event_loop *loop = pool.idle;
    pool.idle = loop->next;
    pool.allowed -= loop->allowance;
    loop->next = *retired;
    *retired = loop;
}

void needle__event_loops_leave(void)
{
    needle__event_loop *retired = NULL;
    lock_pool();
    pool.users--;
    while (pool.users == 0 && pool.idle)
        retire_idle_loop(&retired);
    unlock_pool();
    close_loops(retired);
}

static size_t connection_limit(void)
{
    struct rlimit files = {.rlim_cur = 1024};
    getrlimit(RLIMIT_NOFILE, &files);
    return NEEDLE__MIN(files.rlim_cur / 2, MOST_CONNECTIONS);
}

/* Raises a busy loop's allowance towards `wanted`, at the cost of idle loops if need be. */
static void widen(needle__event_loop *loop, size_t wanted)
{
    needle__event_loop *retired = NULL;
    size_t limit = connection_limit();
    lock_pool();
    wanted = NEEDLE__MIN(wanted, NEEDLE__MAX(limit / pool.busy, LEAST_ALLOWANCE));
    pool.allowed -= loop->allowance;
    while (pool.idle && pool.allowed + wanted > limit)
        retire_idle_loop(&retired);
    size_t room = NEEDLE__MAX(limit - NEEDLE__MIN(limit, pool.allowed), LEAST_ALLOWANCE);
    pool.starved = pool.starved || room < wanted;
    loop->allowance = NEEDLE__MAX(loop->allowance, NEEDLE__MIN(wanted, room));
    pool.allowed += loop->allowance;
    unlock_pool();
    close_loops(retired);
    needle__curl.multi_setopt(loop->multi, CURLMOPT_MAXCONNECTS, (long)loop->allowance);
    needle__curl.multi_setopt(loop->multi, CURLMOPT_MAX_TOTAL_CONNECTIONS, (long)loop->allowance);
}

needle_status needle__event_loop_take(size_t wanted, needle__event_loop **out, needle_error *err)
{
    lock_pool();
    needle__event_loop *loop = pool.idle;
    pool.idle = loop ? loop->next : NULL;
    pool.busy++;
    unlock_pool();
    needle_status st = loop ? NEEDLE_OK : open_loop(&loop, err);
    if (st != NEEDLE_OK) {
        lock_pool();
        pool.busy--;
        unlock_pool();
        return st;
    }
    wanted = NEEDLE__MAX(wanted, LEAST_ALLOWANCE); /* so that a few hosts can each keep a connection */
    if (loop->allowance < wanted)
        widen(loop, wanted);
    *out = loop;
    return NEEDLE_OK;
}

void needle__event_loop_return(needle__event_loop *loop)
{
    needle__event_loop *retired = NULL;
    lock_pool();
    loop->next = pool.idle;
    pool.idle = loop;
    if (pool.starved && loop->allowance > NEEDLE__MAX(connection_limit() / pool.busy, LEAST_ALLOWANCE)) {
        pool.starved = false;
        retire_idle_loop(&retired);
    }
    pool.busy--;
    unlock_pool();
    close_loops(retired);
}

CURL *needle__event_loop_handle(needle__event_loop *loop, bool *fresh)
{
    *fresh = loop->spare_count == 0;
    return *fresh ? needle__curl.easy_init() : loop->spare[--loop->spare_count];
}

void needle__event_loop_keep_handle(needle__event_loop *loop, CURL *easy)
{
    if (NEEDLE__GROW(loop->spare, loop->spare_capacity, loop->spare_count + 1))
        loop->spare[loop->spare_count++] = easy;
    else
        needle__curl.easy_cleanup(easy);
}

static bool act(needle__event_loop *loop, curl_socket_t socket, int events)
{
    int running;
    return needle__curl.multi_socket_action(loop->multi, socket, events, &running) == CURLM_OK;
}

bool needle__event_loop_kick(needle__event_loop *loop)
{
    return act(loop, CURL_SOCKET_TIMEOUT, 0);
}

bool needle__event_loop_wait(needle__event_loop *loop, uint64_t until_ns)
{
    struct epoll_event events[EVENTS_AT_ONCE];
    uint64_t now = needle__monotonic_ns();
    until_ns = NEEDLE__MIN(until_ns, loop->timer_ns);
    int ms = until_ns > now ? (int)((until_ns - now + 999999) / 1000000) : 0;
    int count = epoll_wait(loop->epoll, events, EVENTS_AT_ONCE, ms);
    bool ok = count >= 0 || errno == EINTR;
    for (int i = 0; i < count && ok; i++) {
        uint32_t ready = events[i].events;
        ok = act(loop, events[i].data.fd,
                 (ready & (EPOLLIN | EPOLLHUP | EPOLLERR) ? CURL_CSELECT_IN : 0) |
                     (ready & EPOLLOUT ? CURL_CSELECT_OUT : 0));
    }
    now = needle__monotonic_ns();
    if (!ok || now < loop->timer_ns)
        return ok;
    loop->timer_ns = now + 10000000; /* libcurl stays silent when its next timer has not changed */
    return needle__event_loop_kick(loop);
}
