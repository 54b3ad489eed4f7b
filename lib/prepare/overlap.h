/* Keeping a dataset's output apart from what it is made of. All URIs are normalized. */
#ifndef NEEDLE_PREPARE_OVERLAP_H
#define NEEDLE_PREPARE_OVERLAP_H

#include "base/control.h"

/* NEEDLE_EINVAL if the output at `uri` and `other`, which the message calls `role`, are one place or one
 * holds the other; `other` may be a glob. */
needle_status needle__overlap_check(const char *uri, const char *other, const char *role, needle_error *err);

/* The same for an input, and for each place that a link below a local input folder leads to. Whoever read
 * that folder later would find each row twice. */
needle_status needle__overlap_check_input(const char *uri, const char *input, const needle__control *control,
                                          needle_error *err);

#endif
