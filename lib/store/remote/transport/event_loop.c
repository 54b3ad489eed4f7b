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
    needle__lane *idle;      /* the most recently used first */
    needle__lane *inherited; /* the parent's, which stay reachable and untouched */
    size_t users, busy;
    size_t allowed; /* the sum of all allowances */
    bool starved;   /* a lane got less than its share */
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

/* Closing a lane here would end the parent's TLS sessions, and edit the epoll set that the two share. */
static void forget_parents_lanes(void)
{
    for (needle__lane *lane; (lane = pool.idle);) {
        pool.idle = lane->next;
        lane->next = pool.inherited;
        pool.inherited = lane;
    }
    pool.busy = pool.allowed = 0;
    atomic_fetch_add(&pool.epoch, 1);
    unlock_pool();
}

static void watch_forks(void)
{
    pthread_atfork(lock_pool, unlock_pool, forget_parents_lanes);
}

unsigned needle__fork_epoch(void)
{
    return atomic_load_explicit(&pool.epoch, memory_order_relaxed);
}

static int on_socket(CURL *easy, curl_socket_t socket, int what, void *context, void *socket_context)
{
    const needle__lane *lane = context;
    (void)easy;
    (void)socket_context;
    struct epoll_event event = {.data.fd = socket};
    event.events = (what & CURL_POLL_IN ? EPOLLIN : 0) | (what & CURL_POLL_OUT ? EPOLLOUT : 0);
    /* A socket that cannot be watched stalls, and its request is retried. */
    if (what == CURL_POLL_REMOVE)
        epoll_ctl(lane->epoll, EPOLL_CTL_DEL, socket, NULL);
    else if (epoll_ctl(lane->epoll, EPOLL_CTL_ADD, socket, &event) != 0 && errno == EEXIST)
        epoll_ctl(lane->epoll, EPOLL_CTL_MOD, socket, &event);
    return 0;
}

static int on_timer(CURLM *multi, long ms, void *context)
{
    needle__lane *lane = context;
    (void)multi;
    lane->timer_ns = ms < 0 ? UINT64_MAX : needle__monotonic_ns() + (uint64_t)ms * 1000000;
    return 0;
}

static void close_lanes(needle__lane *lane)
{
    for (needle__lane *next; lane; lane = next) {
        next = lane->next;
        while (lane->spare_count > 0)
            needle__curl.easy_cleanup(lane->spare[--lane->spare_count]);
        if (lane->multi)
            needle__curl.multi_cleanup(lane->multi);
        if (lane->epoll >= 0)
            close(lane->epoll);
        free(lane->spare);
        free(lane);
    }
}

static needle_status open_lane(needle__lane **out, needle_error *err)
{
    needle__lane *lane = needle__calloc(1, sizeof *lane);
    if (!lane)
        return needle__no_memory(err);
    lane->timer_ns = UINT64_MAX;
    lane->multi = needle__curl.multi_init();
    lane->epoll = epoll_create1(EPOLL_CLOEXEC);
    if (!lane->multi || lane->epoll < 0) {
        needle__fail_errno(err, lane->epoll < 0 ? errno : ENOMEM, "cannot wait for the network");
        close_lanes(lane);
        return NEEDLE_EIO;
    }
    needle__curl.multi_setopt(lane->multi, CURLMOPT_SOCKETFUNCTION, on_socket);
    needle__curl.multi_setopt(lane->multi, CURLMOPT_SOCKETDATA, lane);
    needle__curl.multi_setopt(lane->multi, CURLMOPT_TIMERFUNCTION, on_timer);
    needle__curl.multi_setopt(lane->multi, CURLMOPT_TIMERDATA, lane);
    needle__curl.multi_setopt(lane->multi, CURLMOPT_PIPELINING, (long)CURLPIPE_NOTHING);
    *out = lane;
    return NEEDLE_OK;
}

needle_status needle__lanes_join(needle_error *err)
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
static void retire_idle_lane(needle__lane **retired)
{
    needle__lane *lane = pool.idle;
    pool.idle = lane->next;
    pool.allowed -= lane->allowance;
    lane->next = *retired;
    *retired = lane;
}

void needle__lanes_leave(void)
{
    needle__lane *retired = NULL;
    lock_pool();
    pool.users--;
    while (pool.users == 0 && pool.idle)
        retire_idle_lane(&retired);
    unlock_pool();
    close_lanes(retired);
}

static size_t connection_limit(void)
{
    struct rlimit files = {.rlim_cur = 1024};
    getrlimit(RLIMIT_NOFILE, &files);
    return NEEDLE__MIN(files.rlim_cur / 2, MOST_CONNECTIONS);
}

/* Raises a busy lane's allowance towards `wanted`, at the cost of idle lanes if need be. */
static void widen(needle__lane *lane, size_t wanted)
{
    needle__lane *retired = NULL;
    size_t limit = connection_limit();
    lock_pool();
    wanted = NEEDLE__MIN(wanted, NEEDLE__MAX(limit / pool.busy, LEAST_ALLOWANCE));
    pool.allowed -= lane->allowance;
    while (pool.idle && pool.allowed + wanted > limit)
        retire_idle_lane(&retired);
    size_t room = NEEDLE__MAX(limit - NEEDLE__MIN(limit, pool.allowed), LEAST_ALLOWANCE);
    pool.starved = pool.starved || room < wanted;
    lane->allowance = NEEDLE__MAX(lane->allowance, NEEDLE__MIN(wanted, room));
    pool.allowed += lane->allowance;
    unlock_pool();
    close_lanes(retired);
    needle__curl.multi_setopt(lane->multi, CURLMOPT_MAXCONNECTS, (long)lane->allowance);
    needle__curl.multi_setopt(lane->multi, CURLMOPT_MAX_TOTAL_CONNECTIONS, (long)lane->allowance);
}

needle_status needle__lane_take(size_t wanted, needle__lane **out, needle_error *err)
{
    lock_pool();
    needle__lane *lane = pool.idle;
    pool.idle = lane ? lane->next : NULL;
    pool.busy++;
    unlock_pool();
    needle_status st = lane ? NEEDLE_OK : open_lane(&lane, err);
    if (st != NEEDLE_OK) {
        lock_pool();
        pool.busy--;
        unlock_pool();
        return st;
    }
    wanted = NEEDLE__MAX(wanted, LEAST_ALLOWANCE); /* so that a few hosts can each keep a connection */
    if (lane->allowance < wanted)
        widen(lane, wanted);
    *out = lane;
    return NEEDLE_OK;
}

void needle__lane_return(needle__lane *lane)
{
    needle__lane *retired = NULL;
    lock_pool();
    lane->next = pool.idle;
    pool.idle = lane;
    if (pool.starved && lane->allowance > NEEDLE__MAX(connection_limit() / pool.busy, LEAST_ALLOWANCE)) {
        pool.starved = false;
        retire_idle_lane(&retired);
    }
    pool.busy--;
    unlock_pool();
    close_lanes(retired);
}

CURL *needle__lane_handle(needle__lane *lane, bool *fresh)
{
    *fresh = lane->spare_count == 0;
    return *fresh ? needle__curl.easy_init() : lane->spare[--lane->spare_count];
}

void needle__lane_keep_handle(needle__lane *lane, CURL *easy)
{
    if (NEEDLE__GROW(lane->spare, lane->spare_capacity, lane->spare_count + 1))
        lane->spare[lane->spare_count++] = easy;
    else
        needle__curl.easy_cleanup(easy);
}

static bool act(needle__lane *lane, curl_socket_t socket, int events)
{
    int running;
    return needle__curl.multi_socket_action(lane->multi, socket, events, &running) == CURLM_OK;
}

bool needle__lane_kick(needle__lane *lane)
{
    return act(lane, CURL_SOCKET_TIMEOUT, 0);
}

bool needle__lane_wait(needle__lane *lane, uint64_t until_ns)
{
    struct epoll_event events[EVENTS_AT_ONCE];
    uint64_t now = needle__monotonic_ns();
    until_ns = NEEDLE__MIN(until_ns, lane->timer_ns);
    int ms = until_ns > now ? (int)((until_ns - now + 999999) / 1000000) : 0;
    int count = epoll_wait(lane->epoll, events, EVENTS_AT_ONCE, ms);
    bool ok = count >= 0 || errno == EINTR;
    for (int i = 0; i < count && ok; i++) {
        uint32_t ready = events[i].events;
        ok = act(lane, events[i].data.fd,
                 (ready & (EPOLLIN | EPOLLHUP | EPOLLERR) ? CURL_CSELECT_IN : 0) |
                     (ready & EPOLLOUT ? CURL_CSELECT_OUT : 0));
    }
    now = needle__monotonic_ns();
    if (!ok || now < lane->timer_ns)
        return ok;
    lane->timer_ns = now + 10000000; /* libcurl stays silent when its next timer has not changed */
    return needle__lane_kick(lane);
}
