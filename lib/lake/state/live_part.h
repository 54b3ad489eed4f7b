/* A live part is a part that has been committed and not removed. This is its reference-counted copy in
 * memory. */
#ifndef NEEDLE_LAKE_STATE_LIVE_PART_H
#define NEEDLE_LAKE_STATE_LIVE_PART_H

#include <stdatomic.h>

#include "catalog/part.h"

/* A copy never changes. When the part gets a new mask, the state gets a new copy. */
typedef struct needle__live_part needle__live_part;
struct needle__live_part {
    needle__part info;
    atomic_size_t references;
};

needle__live_part *needle__live_part_retain(needle__live_part *part);
void needle__live_part_release(needle__live_part *part); /* accepts NULL */

/* Copies a part and all that it points to into one allocation. Returns NULL when out of memory. */
needle__live_part *needle__live_part_new(const needle__part *from);

#endif
