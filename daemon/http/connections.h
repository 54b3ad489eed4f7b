/* The connections of one port, each with a deadline for what it is doing. libmicrohttpd only limits silence,
 * which a client evades by sending a byte now and then; these deadlines are for a whole request or reply. */
#ifndef NEEDLE_DAEMON_HTTP_CONNECTIONS_H
#define NEEDLE_DAEMON_HTTP_CONNECTIONS_H

#include <sys/queue.h>

#include "config/settings.h"
#include "support/threads.h"

typedef enum { CLIENT_NEW, CLIENT_IDLE, CLIENT_RECEIVING, CLIENT_WORKING, CLIENT_SENDING } client_phase;

typedef struct client {
    LIST_ENTRY(client) link;
    int socket;
    bool surplus; /* came when there was no room: to be told so, and closed */
    bool dropped;
    client_phase phase;
    uint64_t since_ms;
    uint64_t reply_bytes;
} client;

typedef struct {
    pthread_mutex_t lock;
    const settings *settings;
    uint64_t limit;
    uint64_t admitted; /* neither surplus nor dropped */
    LIST_HEAD(, client) all;
} connections;

void connections_init(connections *self, const settings *config, uint64_t limit);

/* Registers a new connection. At the limit, the connection displaces the client that has kept the daemon
 * waiting longest. If there is no such client, the connection is marked as surplus. */
void connections_add(connections *self, client *added, int socket);
void connections_remove(connections *self, client *gone);

void connections_set_phase(connections *self, client *one, client_phase phase, uint64_t reply_bytes);

/* Cuts off the clients that are late; `draining` shortens the deadlines. Returns how many others remain. */
size_t connections_sweep(connections *self, bool draining);

#endif
