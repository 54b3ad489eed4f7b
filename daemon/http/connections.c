#include "http/connections.h"

#include <sys/socket.h>

#include "support/metrics.h"

enum {
    DISPLACE_AFTER_MS = 1000,
    SURPLUS_MS = 1000,
    /* While draining, a busy keep-alive client has this long to send the request whose reply tells it to
     * reconnect. Closing under it would lose a request. */
    DRAIN_IDLE_MS = 500,
    DRAIN_RECEIVE_MS = 5000,
    SLOWEST_BYTES_PER_MS = 64
};

void connections_init(connections *self, const settings *config, uint64_t limit)
{
    *self = (connections){.lock = PTHREAD_MUTEX_INITIALIZER, .settings = config, .limit = limit};
    LIST_INIT(&self->all);
}

/* The connection's own thread notices, and closes the socket. */
static void drop(connections *self, client *one)
{
    shutdown(one->socket, SHUT_RDWR);
    one->dropped = true;
    self->admitted -= !one->surplus;
    if (one->phase != CLIENT_IDLE)
        metric_add(METRIC_CONNECTIONS_DROPPED, 1);
}

/* A reply on its way is never cut off for this: its work is done, and it has a deadline of its own. */
static void displace_one(connections *self, uint64_t now)
{
    client *oldest = NULL;
    for (client *one = LIST_FIRST(&self->all); one; one = LIST_NEXT(one, link)) {
        bool waited_for = !one->dropped && !one->surplus && one->phase < CLIENT_WORKING;
        if (waited_for && (!oldest || one->since_ms < oldest->since_ms))
            oldest = one;
    }
    if (oldest && now >= oldest->since_ms + DISPLACE_AFTER_MS)
        drop(self, oldest);
}

void connections_add(connections *self, client *added, int socket)
{
    *added = (client){.socket = socket, .phase = CLIENT_NEW, .since_ms = clock_ms()};
    pthread_mutex_lock(&self->lock);
    if (self->admitted >= self->limit)
        displace_one(self, added->since_ms);
    added->surplus = self->admitted >= self->limit;
    self->admitted += !added->surplus;
    LIST_INSERT_HEAD(&self->all, added, link);
    pthread_mutex_unlock(&self->lock);
    metric_add(METRIC_CONNECTIONS, 1);
}

void connections_remove(connections *self, client *gone)
{
    pthread_mutex_lock(&self->lock);
    LIST_REMOVE(gone, link);
    self->admitted -= !gone->surplus && !gone->dropped;
    pthread_mutex_unlock(&self->lock);
    metric_add(METRIC_CONNECTIONS, -1);
}

void connections_set_phase(connections *self, client *one, client_phase phase, uint64_t reply_bytes)
{
    uint64_t now = clock_ms();
    pthread_mutex_lock(&self->lock);
    one->phase = phase;
    one->since_ms = now;
    one->reply_bytes = reply_bytes;
    pthread_mutex_unlock(&self->lock);
}

static uint64_t least(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static uint64_t allowance_ms(const settings *config, const client *one, bool draining)
{
    uint64_t usual = one->surplus ? least(config->client_timeout_ms, SURPLUS_MS) : config->client_timeout_ms;
    switch (one->phase) {
    case CLIENT_NEW:
        return draining ? least(usual, DRAIN_IDLE_MS) : usual;
    case CLIENT_IDLE:
        return draining ? DRAIN_IDLE_MS : config->idle_timeout_ms;
    case CLIENT_RECEIVING:
        return draining ? least(usual, DRAIN_RECEIVE_MS) : usual;
    case CLIENT_SENDING:
        return usual + one->reply_bytes / SLOWEST_BYTES_PER_MS;
    default:
        return UINT64_MAX; /* the queue and the lookup have their own limits */
    }
}

size_t connections_sweep(connections *self, bool draining)
{
    size_t remaining = 0;
    pthread_mutex_lock(&self->lock);
    uint64_t now = clock_ms();
    for (client *one = LIST_FIRST(&self->all); one; one = LIST_NEXT(one, link)) {
        if (!one->dropped && now - one->since_ms > allowance_ms(self->settings, one, draining))
            drop(self, one);
        remaining += !one->dropped;
    }
    pthread_mutex_unlock(&self->lock);
    return remaining;
}
