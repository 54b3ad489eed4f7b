/* Random ids, for commits whose caller chose no id and for new lakes. */
#ifndef NEEDLE_CATALOG_COMMIT_ID_H
#define NEEDLE_CATALOG_COMMIT_ID_H

#include "base/error.h"

enum { NEEDLE__COMMIT_ID_SIZE = 33 };

/* Writes 32 hexadecimal digits and a NUL to `out`. */
needle_status needle__commit_id_make(char *out, needle_error *err);

#endif
