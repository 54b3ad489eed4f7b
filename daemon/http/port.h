/* One listening port, on libmicrohttpd. Each connection has a thread, which also runs its lookups: they block
 * on the store, a hand-over would cost as much as a small one, and a slow client can stall only itself. */
#ifndef NEEDLE_DAEMON_HTTP_PORT_H
#define NEEDLE_DAEMON_HTTP_PORT_H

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
    clients clients;
    int listener; /* ours to close once it accepts no more; else -1 */
} port;

/* Checks that the certificate and key can be used together. */
bool port_check_tls(const char *certificate, const char *private_key, needle_error *err);

bool port_open(port *self, needle_error *err);

/* These accept a port that was never opened. */
void port_stop_accepting(port *self);
size_t port_sweep(port *self); /* see clients_sweep() */
void port_close(port *self);

#endif
