/* The cost model of reads: whether two byte ranges of an object are cheaper as one request or as two. */
#ifndef NEEDLE_STORE_REQUEST_COST_H
#define NEEDLE_STORE_REQUEST_COST_H

#include "store/store.h"

/* One connection to a store carries about this much in the time of a round trip or two. Beyond it, parallel
 * requests finish sooner than a single one. Reads of this size also fit the disk cache. */
enum { NEEDLE__LARGEST_JOINED_READ = 3 << 20 };

/* The number of bytes that cost as much as one request, for a local file or for a remote object. `store`
 * may be NULL, for the default. */
uint64_t needle__request_cost_bytes(const needle_store *store, bool local);

/* Whether the read of [start, end) should grow to take in a later range, [next_start, next_end). Ranges that
 * touch or overlap are always joined. */
bool needle__reads_join(uint64_t cost_bytes, uint64_t start, uint64_t end, uint64_t next_start,
                        uint64_t next_end);

#endif
