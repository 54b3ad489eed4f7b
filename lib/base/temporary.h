/* Temporary files, for whatever outgrows its memory budget. */
#ifndef NEEDLE_BASE_TEMPORARY_H
#define NEEDLE_BASE_TEMPORARY_H

#include "base/error.h"

/* Returns the folder for temporary files: `given`, or if that is NULL, $TMPDIR or else /var/tmp. */
const char *needle__temporary_folder(const char *given);

/* Opens a file that has no name, and so vanishes with the process. *fd is -1 after a failure. */
needle_status needle__temporary_open(const char *given, int *fd, needle_error *err);

#endif
