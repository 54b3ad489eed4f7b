/* Reading a caller's options struct, whose `struct_size` says which release's fields it has. */
#ifndef NEEDLE_BASE_OPTIONS_H
#define NEEDLE_BASE_OPTIONS_H

#include "base/error.h"

/* Copies `theirs`, which may be NULL, and zeroes the fields that it lacks. Fails if it sets a field that
 * only a later release knows, since ignoring that could change the answer. */
needle_status needle__options_copy(void *ours, size_t our_size, const void *theirs, needle_error *err);
#define NEEDLE__OPTIONS(ours, theirs, err) needle__options_copy((ours), sizeof *(ours), (theirs), (err))

/* Fails with NEEDLE_EUNSUPPORTED if a flag is set that is not among `known`. */
needle_status needle__flags_check(uint64_t flags, uint64_t known, needle_error *err);

#endif
