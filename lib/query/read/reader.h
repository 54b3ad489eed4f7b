/* Decoding chosen rows of one file into a batch, through the file's map, and computing the columns that are
 * not stored. */
#ifndef NEEDLE_QUERY_READ_READER_H
#define NEEDLE_QUERY_READ_READER_H

#include "query/read/read_column.h"

/* Appends the rows to a batch of the shape's `output` or `work`; after a failure the batch is as it was.
 * Before it returns NEEDLE__NEED_MORE it has tried every column. A read that will take long is shared with
 * helper threads, leaf by leaf. */
needle_status needle__reader_read(needle__reader *reader, const needle__reader_request *request,
                                  needle__column *batch, needle_error *err);

/* Puts all blocks of a dictionary page in the input's cache. */
needle_status needle__reader_warm(needle__reader *reader, needle__page_input *input, needle__page_ref ref,
                                  needle_error *err);

#endif
