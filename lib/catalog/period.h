/* Checks retention periods. A misread period deletes rows, so a user must give a unit that has only one
 * meaning: "12m" might be meant as months, and "30" as days. */
#ifndef NEEDLE_CATALOG_PERIOD_H
#define NEEDLE_CATALOG_PERIOD_H

#include <jansson.h>

#include "base/error.h"

/* Returns NEEDLE_EINVAL unless a user's period is a duration with an unambiguous unit. `value` may be
 * NULL. */
needle_status needle__period_check(const json_t *value, needle_error *err);

/* Gives an ambiguous `retention` in a stored spec the unit that it has always had: minutes for "m", and
 * seconds for none. A table's description is then a valid spec. */
needle_status needle__period_respell(json_t *spec, needle_error *err);

#endif
