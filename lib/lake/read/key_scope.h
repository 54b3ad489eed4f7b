/* Checks scopes that name a key but list no tables. Such a scope does not say which column its key belongs
 * to. So it is valid only while all the tables that it could reach give their key column the same name.
 * Otherwise user 42 could read the rows of organization 42. */
#ifndef NEEDLE_LAKE_READ_KEY_SCOPE_H
#define NEEDLE_LAKE_READ_KEY_SCOPE_H

#include <needle/auth.h>

#include "lake/state/lake.h"
#include "lake/state/pin.h"

/* Returns NEEDLE_EFORBIDDEN unless the scope's key may be used in the pinned table, which the scope otherwise
 * reaches. With `as_is`, the catalog is not asked, and the scope is refused if only the catalog could
 * decide. */
needle_status needle__key_scope_admit(const needle_scope *scope, const needle__pinned *pinned, bool as_is,
                                      const needle__control *control, needle_error *err);

#endif
