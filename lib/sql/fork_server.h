/* Starts, asks and stops the fork server, which is the only child process that SQL adds to a program. The
 * caller must hold a lock around these functions. */
#ifndef NEEDLE_SQL_FORK_SERVER_H
#define NEEDLE_SQL_FORK_SERVER_H

#include <stdbool.h>

#include "base/error.h"

/* {0} is one that is not running. */
typedef struct {
    bool running;
    int control;
    int pidfd;
    char *settings; /* the variables that chose its files */
} needle__fork_server;

/* Asks for a worker, first spawning the server if it is not running, and does not wait for either. *lane is
 * the worker's socket, which the caller closes. A worker that is asked for `ahead` of its query spends the
 * wait warming up. */
needle_status needle__fork_server_ask(needle__fork_server *server, bool ahead, int *lane, needle_error *err);

/* Whether it runs, and the environment has since come to name other files. */
bool needle__fork_server_is_outdated(const needle__fork_server *server);

/* Ends it and all of its workers, if it is running. */
void needle__fork_server_stop(needle__fork_server *server);

/* For the child of a fork, to which the server does not belong. */
void needle__fork_server_forget(needle__fork_server *server);

#endif
