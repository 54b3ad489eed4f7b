/* Sets the system call filters and resource limits of the fork server and its workers. If any step fails, no
 * query runs. */
#ifndef NEEDLE_SQL_WORKER_SANDBOX_H
#define NEEDLE_SQL_WORKER_SANDBOX_H

#include "base/error.h"

enum { NEEDLE__SANDBOX_STACK_BYTES = 8 << 20 }; /* of each thread */

/* For the fork server, once DuckDB is loaded, and so for every worker: gives up all capabilities, and every
 * system call that could open a file or a socket, or run a program. The process must have one thread. */
needle_status needle__sandbox_enter(needle_error *err);

/* For a worker: also gives up making processes, and signalling any other. */
needle_status needle__sandbox_narrow(needle_error *err);

/* Bounds the worker's memory for good, given the limit that DuckDB itself is told. */
needle_status needle__sandbox_limit_memory(uint64_t bytes, needle_error *err);

/* Adds room for the stack of one more thread. */
void needle__sandbox_allow_thread(void);

#endif
