/* Who is uploading. A writer's id names its process, so that garbage collection on the same machine can tell
 * at once that an upload was abandoned. From elsewhere only time tells. */
#ifndef NEEDLE_LAKE_WRITE_WRITER_ID_H
#define NEEDLE_LAKE_WRITE_WRITER_ID_H

#include <stdbool.h>

#include "base/error.h"

/* "machine:process:start:random"; the machine is 0 where /proc does not tell it. */
typedef struct {
    char text[96];
} needle__writer_id;

needle_status needle__writer_id_make(needle__writer_id *out, needle_error *err);

/* True only if its process is known to have ended. */
bool needle__writer_id_is_gone(const char *id);

#endif
