/* Brings a lake's state up to date with the catalog. Readers do this before they pin a table. */
#ifndef NEEDLE_LAKE_STATE_CATCH_UP_H
#define NEEDLE_LAKE_STATE_CATCH_UP_H

#include "lake/state/lake.h"

/* Applies the commits that the lake's state lacks, unless the state is within the allowed staleness or the
 * lake is frozen. With `with_keys`, it also loads the parts' sets of packing keys. */
needle_status needle__lake_catch_up(needle_lake *lake, bool with_keys, const needle__control *control,
                                    needle_error *err);

#endif
