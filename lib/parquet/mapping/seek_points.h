/* Finds the seek points of a page, which are the places where decoding can start, by walking its values
 * once. */
#ifndef NEEDLE_PARQUET_MAPPING_SEEK_POINTS_H
#define NEEDLE_PARQUET_MAPPING_SEEK_POINTS_H

#include "parquet/encoding/levels.h"

/* `blocks` holds the page's blocks, each with the start of the page's values as its seek point. If the
 * encoding allows it, this gives each block its own seek point and sets the page's flags to say so. If the
 * seek points need decoder states, it appends those to `blocks`. `raw` has the whole page in memory, and
 * `levels` is scratch space. */
needle_status needle__seek_points_find(const needle__leaf *leaf, needle__page *page, needle__window *raw,
                                       needle__buf *blocks, needle__levels *levels, needle_error *err);

#endif
