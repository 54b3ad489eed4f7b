/* Giving one column of a batch its values for some rows of a file, from wherever its origin says. */
#ifndef NEEDLE_QUERY_READ_READ_COLUMN_H
#define NEEDLE_QUERY_READ_READ_COLUMN_H

#include "query/read/bind.h"
#include "query/read/reader_pool.h"

/* The rows to read, and where their bytes come from. */
typedef struct needle__reader_request {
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

/* Appends the rows of the reader's request to the column of a slot. */
needle_status needle__read_column(needle__reader *reader, needle__origin origin, size_t slot,
                                  needle__column *column, needle_error *err);

/* Does so for one leaf of a column that is stored as it is wanted; see needle__assemble_leaf(). */
needle_status needle__read_leaf(needle__reader *reader, needle__origin origin, size_t leaf,
                                needle__column *column, needle_error *err);

/* The file's column that a slot is decoded from, or NULL if its values come from elsewhere. */
const needle__node *needle__read_node(const needle__reader_request *r, needle__origin origin, size_t slot);

#endif
