#include "catalog/commit_id.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/system.h"

needle_status needle__commit_id_make(char *out, needle_error *err)
{
    uint64_t random[2];
    NEEDLE__TRY(needle__random(random, sizeof random, err));
    (void)snprintf(out, NEEDLE__COMMIT_ID_SIZE, "%016" PRIx64 "%016" PRIx64, random[0], random[1]);
    return NEEDLE_OK;
}
