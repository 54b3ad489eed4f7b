/* The worker's end of its lanes, and of its shared memory. Each thread that runs DuckDB has a lane, and these
 * functions act on that of the caller. They end the process if the library is gone, or if memory runs out. */
#ifndef NEEDLE_SQL_WORKER_LANES_H
#define NEEDLE_SQL_WORKER_LANES_H

#include "sql/wire.h"

/* Gives the main thread its lane. */
void needle__lane_open(int socket);

/* Where the thread appends messages, which wait there until it sends. */
needle__buf *needle__lane_out(void);
void needle__lane_send(void);

/* Sends, and waits for the next message. The MEMORY and LANE messages before it are dealt with. */
void needle__lane_call(needle__message *reply);

/* Reports the failure of the query, and ends the process. */
_Noreturn void needle__lane_fail(needle_status st, needle_error *failure);

/* The same for lack of memory. A signal handler may call it. */
_Noreturn void needle__lane_fail_for_memory(void);

/* NEEDLE__WIRE_NO_SLOT if none is free, which needle__slot_release() accepts. */
uint64_t needle__slot_claim(void);
void needle__slot_release(uint64_t slot);
needle__bytes needle__slot_bytes(uint64_t slot);

#endif
