/* Identifies the writer of an upload. The id names the writer's process, so garbage collection on the same
 * machine can tell at once that an upload was abandoned. On another machine it must wait for a timeout. */
#ifndef NEEDLE_LAKE_WRITE_WRITER_ID_H
#define NEEDLE_LAKE_WRITE_WRITER_ID_H

#include <stdbool.h>

#include "base/error.h"

/* The text is "machine:process:start:random". The machine is 0 if /proc does not identify it. */
typedef struct {
    char text[96];
} needle__writer_id;

needle_status needle__writer_id_make(needle__writer_id *out, needle_error *err);

/* Returns true only if the writer's process is known to have ended. */
bool needle__writer_id_is_gone(const char *id);

#endif
