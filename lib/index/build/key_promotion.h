/* Keeping the spelling of keys when a table's schema promotes the type of a key column or dimension. */
#ifndef NEEDLE_INDEX_BUILD_KEY_PROMOTION_H
#define NEEDLE_INDEX_BUILD_KEY_PROMOTION_H

#include "index/build/update.h"

/* Gives the schema to store for `table`, which has all the indexed columns of the update's base. In that
 * schema, a date that became a timestamp remembers that an integer counts days. NEEDLE_EUNSUPPORTED if the
 * text that names a key of the index would name another key, as 0.1 does once a float becomes a double. */
needle_status needle__key_promotion_follow(needle__update *update, const needle__field *table,
                                           const needle__field **out, needle_error *err);

#endif
