/* Produces batches on a thread of their own, so that the next batches are ready while the caller works on
 * the current one. */
#ifndef NEEDLE_SORT_AHEAD_H
#define NEEDLE_SORT_AHEAD_H

#include "column/arrow.h"

/* Wraps `batches` so that up to `depth` of them are ready. Producing them must not call any hook of the
 * user's. If the thread or its memory cannot be had, `batches` stays as it is. */
void needle__batches_ahead(needle__batches *batches, size_t depth);

#endif
