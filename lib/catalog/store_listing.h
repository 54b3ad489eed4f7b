/* Lists a store, and compares its objects with the parts that a catalog knows. Fencing and takeover use the
 * result to recognize a stale catalog or an incomplete copy of a store. */
#ifndef NEEDLE_CATALOG_STORE_LISTING_H
#define NEEDLE_CATALOG_STORE_LISTING_H

#include "base/arena.h"
#include "base/control.h"
#include "catalog/fwd.h"

typedef struct {
    int64_t part;
    int64_t mtime_ns;
    const char *tag;
} needle__store_listing_identity;

typedef struct {
    needle__arena arena;
    uint64_t seq;     /* the sequence number of the state that was compared */
    uint64_t live;    /* the number of live parts */
    uint64_t missing; /* live parts of which an object is absent, or has another size */
    uint64_t unknown; /* whole parts in the store that are not live, garbage or being uploaded */
    const char *first_missing;
    const char *first_unknown;
    needle__store_listing_identity *changed; /* the live parts that have another time or tag in this store */
    size_t changed_count, changed_capacity;
} needle__store_listing;

/* `root` need not be the catalog's own store. The caller releases *out, also after a failure. */
needle_status needle__store_listing_take(needle__catalog *catalog, const char *root,
                                         needle__store_listing *out, const needle__control *control,
                                         needle_error *err);
void needle__store_listing_release(needle__store_listing *contents);

/* Whether a name below a store could be one of a part's two objects. Nothing else is ever deleted. */
bool needle__store_listing_is_part_object(const char *name);

#endif
