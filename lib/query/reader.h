/* Decoding chosen rows of one file into a batch, through the file's map. A reader is only scratch memory.
 * Readers are pooled, since faulting in fresh pages would cost a lookup more than its decoding does. */
#ifndef NEEDLE_QUERY_READER_H
#define NEEDLE_QUERY_READER_H

#include "parquet/read/assemble.h"
#include "query/bind.h"

typedef struct needle__reader needle__reader;

needle__reader *needle__reader_take(void);             /* NULL when out of memory */
void needle__reader_give_back(needle__reader *reader); /* accepts NULL */
void needle__reader_free(needle__reader *reader);      /* for a reader that is not to be pooled */

/* The rows to read, and where their bytes come from. */
typedef struct {
    needle__shape *shape;
    needle_text key; /* as typed */
    const needle__hit *hit;
    const needle__row_range *row_ranges;
    size_t range_count;
    uint64_t rows;
    bool with_time; /* otherwise a time column that was not asked for is left null */
    needle__page_input *input;
    const needle__control *control; /* for warnings */
    size_t threads;                 /* the most that may decode, with the caller's; 0 for the idle cores */
} needle__reader_request;

/* Appends the rows to a batch of the shape's `output` or `work`; after a failure the batch is as it was.
 * Before it returns NEEDLE__NEED_MORE it has tried every column. A read that will take long is shared with
 * helper threads, leaf by leaf. */
needle_status needle__reader_read(needle__reader *reader, const needle__reader_request *request,
                                  needle__column *batch, needle_error *err);

/* Puts all blocks of a dictionary page in the input's cache. */
needle_status needle__reader_warm(needle__reader *reader, needle__page_input *input, needle__page_ref ref,
                                  needle_error *err);

#endif
