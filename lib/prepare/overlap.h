/* Checks that the output of prepare does not overlap its input or its index. All URIs must be normalized. */
#ifndef NEEDLE_PREPARE_OVERLAP_H
#define NEEDLE_PREPARE_OVERLAP_H

#include "base/control.h"

/* Returns NEEDLE_EINVAL if the output at `uri` and `other` are the same place, or if either contains the
 * other. `other` may be a glob, and the message calls it `role`. */
needle_status needle__overlap_check(const char *uri, const char *other, const char *role, needle_error *err);

/* Makes the same check for an input, and for each place that a symbolic link below a local input folder
 * leads to. If the output lay there, a later reader of that folder would find each row twice. */
needle_status needle__overlap_check_input(const char *uri, const char *input, const needle__control *control,
                                          needle_error *err);

#endif
