/* Parsing the addresses that the daemon listens on, and opening their sockets. */
#ifndef NEEDLE_DAEMON_SUPPORT_ADDRESS_H
#define NEEDLE_DAEMON_SUPPORT_ADDRESS_H

#include <sys/socket.h>

#include "support/fail.h"

enum { ADDRESS_TEXT_SIZE = 96 };

typedef struct {
    struct sockaddr_storage storage;
    socklen_t size;
} address;

/* Parses HOST:PORT, with an IPv6 host in brackets. Port 0 lets the system choose. */
bool address_parse(const char *text, address *out, needle_error *err);
bool address_is_loopback(const address *self);
void address_format(const struct sockaddr *any, char text[ADDRESS_TEXT_SIZE]);

/* Returns a listening socket, or -1. Updates the address with the port that it got. */
int address_listen(address *self, needle_error *err);

#endif
