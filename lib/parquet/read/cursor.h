/* A cursor reads chosen rows of one leaf column, across its pages. It remembers its position, so that
 * reading later rows repeats no work. {0} is an idle cursor, which must not move in memory once it is
 * used. It keeps its buffers from leaf to leaf. */
#ifndef NEEDLE_PARQUET_READ_CURSOR_H
#define NEEDLE_PARQUET_READ_CURSOR_H

#include "base/row_ranges.h"
#include "parquet/encoding/dictionary.h"
#include "parquet/encoding/levels.h"

typedef struct {
    const needle__leaf *leaf;
    needle__leaf_map map;
    needle__page_input *input;
    needle__page_loader loader; /* holds the open page, if there is one */
    needle__levels levels;
    needle__values values;
    needle__dictionary dictionary;
    needle__buf indices; /* dictionary indices that are read, but not yet looked up */
} needle__cursor;

/* `map` and `input` must last until the cursor is closed or opened again. */
void needle__cursor_open(needle__cursor *c, const needle__leaf *leaf, const needle__leaf_map *map,
                         needle__page_input *input);
void needle__cursor_close(needle__cursor *c);   /* lets go of the file, and keeps the buffers */
void needle__cursor_release(needle__cursor *c); /* frees the buffers too */
size_t needle__cursor_memory(const needle__cursor *c);

/* Appends the levels and values of the rows in `row_ranges`, and counts the values in *values. After a
 * failure the cursor is still usable. */
needle_status needle__cursor_read(needle__cursor *c, const needle__row_range *row_ranges, size_t range_count,
                                  needle__level_lists *levels, needle__sink sink, size_t *values,
                                  needle_error *err);

#endif
