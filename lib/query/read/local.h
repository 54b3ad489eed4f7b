/* Reading a local lake file while decoding it. A read that depends on an earlier read costs under a
 * microsecond there, so no wave is planned: the decoder asks for each block as it reaches it. Several
 * threads may read between the beginning and the end. */
#ifndef NEEDLE_QUERY_READ_LOCAL_H
#define NEEDLE_QUERY_READ_LOCAL_H

#include <stdatomic.h>

#include "index/read/hit.h"
#include "parquet/page/window.h"

typedef struct {
    needle__page_input input; /* first, so that it can be cast */
    const needle__mapped_file *file;
    const uint8_t *mapped; /* NULL, or the file's bytes, which are then read in place */
    bool verify;
    atomic_int fd; /* opened at the first read */
    needle__traffic *traffic;
    atomic_bool blamed; /* the error already names the file */
} needle__local_input;

void needle__local_begin(needle__local_input *in, const needle__hit *hit, bool verify, needle__cache *cache,
                         needle__traffic *traffic);

/* Closes the file. `st` is the status of decoding, which becomes NEEDLE_ESTALE if the file is not the
 * version that was indexed. The check comes last, so that it also catches a change in the middle of the
 * read. */
needle_status needle__local_end(needle__local_input *in, needle_status st, needle_error *err);

/* Checks a file's identity without reading it. */
needle_status needle__local_check(const needle__mapped_file *file, needle_error *err);

#endif
