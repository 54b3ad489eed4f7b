/* Finding the columns that the list of included columns names. */
#ifndef NEEDLE_INDEX_BUILD_INCLUDED_NAMES_H
#define NEEDLE_INDEX_BUILD_INCLUDED_NAMES_H

#include "index/build/update_internal.h"

/* Gives the next settings the field id that each name has in the update's table. */
needle_status needle__included_pin(needle__update *update, needle_error *err);

/* Checks that the schema of plain files has each name that is new on the list. */
needle_status needle__included_check_names(const needle__update *update, const needle__field *schema,
                                           needle_error *err);

#endif
