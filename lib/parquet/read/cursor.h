/* Reading chosen rows of one leaf, across its pages. A cursor remembers where it stands, so that reading on
 * repeats no work. {0} is idle, and must not move once used. It keeps its buffers from leaf to leaf. */
#ifndef NEEDLE_PARQUET_READ_CURSOR_H
#define NEEDLE_PARQUET_READ_CURSOR_H

#include "base/row_ranges.h"
#include "parquet/encoding/dictionary.h"
#include "parquet/encoding/levels.h"

typedef struct {
    const needle__leaf *leaf;
    needle__leaf_map map;
    needle__page_input *input;
    needle__page_loader loader; /* of the open page, if there is one */
    needle__levels levels;
    needle__values values;
    needle__dictionary dictionary;
    needle__buf indices; /* read, but not yet looked up */
} needle__cursor;

/* `map` and `input` must last until the cursor is closed or opened again. */
void needle__cursor_open(needle__cursor *c, const needle__leaf *leaf, const needle__leaf_map *map,
                         needle__page_input *input);
void needle__cursor_close(needle__cursor *c);   /* lets go of the file */
void needle__cursor_release(needle__cursor *c); /* and of the buffers */
size_t needle__cursor_memory(const needle__cursor *c);

/* Appends the rows' levels and values, and counts the values. After a failure the cursor is still usable. */
needle_status needle__cursor_read(needle__cursor *c, const needle__row_range *row_ranges, size_t range_count,
                                  needle__level_lists *levels, needle__sink sink, size_t *values,
                                  needle_error *err);

#endif
