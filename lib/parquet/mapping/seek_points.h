/* Finding a page's seek points, by walking its values once. */
#ifndef NEEDLE_PARQUET_MAPPING_SEEK_POINTS_H
#define NEEDLE_PARQUET_MAPPING_SEEK_POINTS_H

#include "parquet/encoding/levels.h"

/* `blocks` holds the page's blocks, each with the point where its values begin. Gives each its own point if
 * the encoding allows, sets the page's flags to say so, and appends the points' states if they need any.
 * `raw` has the whole page in memory; `levels` is scratch. */
needle_status needle__seek_points_find(const needle__leaf *leaf, needle__page *page, needle__window *raw,
                                       needle__buf *blocks, needle__levels *levels, needle_error *err);

#endif
