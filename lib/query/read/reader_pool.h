/* A reader is the scratch memory with which one thread decodes rows. Readers are pooled, since faulting in
 * fresh pages would cost a lookup more than its decoding does. */
#ifndef NEEDLE_QUERY_READ_READER_POOL_H
#define NEEDLE_QUERY_READ_READER_POOL_H

#include "parquet/read/assemble.h"

typedef struct needle__reader {
    needle__cursor cursor;
    needle__assembler assembler;
    const struct needle__reader_request *request; /* what it is reading */
    needle__buf tasks;                            /* see read_tasks.h */
    size_t surplus; /* while it is in the pool: what it holds beyond its share */
} needle__reader;

needle__reader *needle__reader_take(void);             /* NULL when out of memory */
void needle__reader_give_back(needle__reader *reader); /* accepts NULL */
void needle__reader_free(needle__reader *reader);      /* for a reader that is not to be pooled */

#endif
