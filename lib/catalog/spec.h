/* Parses and checks the JSON values that the specs of tables, views and logical tables have in common. A spec
 * is the JSON object that defines a table. */
#ifndef NEEDLE_CATALOG_SPEC_H
#define NEEDLE_CATALOG_SPEC_H

#include <jansson.h>

#include "base/error.h"

/* The expressions of version 1 are lenient; see expr/expr.h. When such a table gains a computed column or a
 * dimension, it becomes version 2, and its member `lenient_below_id` sets the older columns apart. */
enum { NEEDLE__SPEC_VERSION = 2 };

/* The settings that a view has too. */
#define NEEDLE__LAYOUT_SETTINGS \
    "tenant_scoped", "placement", "target_file_mb", "l0_fanout", "fanout", "cold_after"

/* Parses a JSON object, with or without a BOM. `what` names it in errors. The caller releases *out. */
needle_status needle__spec_parse(const char *text, const char *what, json_t **out, needle_error *err);

/* Returns NEEDLE_EINVAL, and names the member, if `object` has a member that is not in `known`. That list
 * ends in NULL. */
needle_status needle__spec_check_members(json_t *object, const char *const *known, const char *what,
                                         needle_error *err);

/* Checks a table's name, which is 1 to 128 letters, digits, '_' and '-'. */
needle_status needle__spec_check_name(const char *name, needle_error *err);

/* Reads "90d", "12h", "30min" or "30m", "10s", "250ms" or a number of seconds; "none" and null give 0. */
needle_status needle__spec_duration(const json_t *value, const char *what, int64_t *ms, needle_error *err);

#endif
