/* Reads settings from environment variables. */
#ifndef NEEDLE_BASE_ENV_H
#define NEEDLE_BASE_ENV_H

#include <stdbool.h>

#include "base/error.h"

#define NEEDLE__LARGEST_SETTING UINT64_C(1000000000)

/* NULL for a variable that is unset or empty. */
const char *needle__env(const char *name);

/* Leaves *out alone if the variable is unset. */
needle_status needle__env_flag(const char *name, bool *out, needle_error *err);

/* Reads a whole number from `least` to NEEDLE__LARGEST_SETTING. Leaves *out alone if the variable is unset.
 */
needle_status needle__env_number(const char *name, uint64_t least, uint64_t *out, needle_error *err);

/* Copies a setting without the blanks and line ends that files and shells leave around it. `text` may be
 * NULL. The error names `what`, and never shows the text. */
needle_status needle__setting_copy(char *out, size_t room, const char *text, const char *what,
                                   needle_error *err);

#endif
