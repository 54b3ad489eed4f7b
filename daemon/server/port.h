/* One listening port, on libmicrohttpd. Each connection has a thread, which also runs its lookups: they block
 * on the store, a hand-over would cost as much as a small one, and a slow client can stall only itself. */
#ifndef NEEDLE_DAEMON_SERVER_PORT_H
#define NEEDLE_DAEMON_SERVER_PORT_H

#include "http/connections.h"
#include "http/request.h"
#include "support/address.h"

typedef struct {
    /* Set by the caller. */
    service *service;
    address address;
    unsigned groups;  /* ROUTES_* */
    bool for_metrics; /* the second port */
    uint64_t max_connections;
    const char *certificate; /* PEM; NULL: plain HTTP */
    const char *private_key;

    struct MHD_Daemon *server;
    connections connections;
    int listener; /* ours to close once it accepts no more; else -1 */
} port;

#endif
