/* TOP */
#ifndef NEEDLE_CATALOG_COMMIT_ID_H
#define NEEDLE_CATALOG_COMMIT_ID_H

#include "base/error.h"

enum { NEEDLE__COMMIT_ID_SIZE = 33 };
needle_status needle__commit_id_make(char *out, needle_error *err);

#endif
