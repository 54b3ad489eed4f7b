/* Opening and closing a port: starting libmicrohttpd on its socket, with or without TLS. */
#ifndef NEEDLE_DAEMON_SERVER_LISTEN_H
#define NEEDLE_DAEMON_SERVER_LISTEN_H

#include "server/port.h"

/* Checks that the certificate and key can be used together. */
bool listen_check_tls(const char *certificate, const char *private_key, needle_error *err);

bool listen_start(port *self, needle_error *err);

/* These accept a port that was never opened. */
void listen_stop_accepting(port *self);
size_t listen_sweep(port *self); /* see connections_sweep() */
void listen_end(port *self);

#endif
