/* Opening and closing a port: starting libmicrohttpd on its socket, with or without TLS. */
#ifndef NEEDLE_DAEMON_SERVER_LISTEN_H
#define NEEDLE_DAEMON_SERVER_LISTEN_H

#include "server/port.h"

/* Checks that the certificate and key can be used together. */
bool port_check_tls(const char *certificate, const char *private_key, needle_error *err);

bool port_open(port *self, needle_error *err);

/* These accept a port that was never opened. */
void port_stop_accepting(port *self);
size_t port_sweep(port *self); /* see clients_sweep() */
void port_close(port *self);

#endif
