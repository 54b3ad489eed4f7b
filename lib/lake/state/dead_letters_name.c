#include "lake/state/dead_letters_name.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/hash.h"

#define SUFFIX "_dead_letters"

void needle__dead_letters_name(const char *table, char out[NEEDLE__DEAD_LETTER_NAME_SIZE])
{
    size_t size = strlen(table);
    if (size + sizeof SUFFIX <= NEEDLE__DEAD_LETTER_NAME_SIZE)
        (void)snprintf(out, NEEDLE__DEAD_LETTER_NAME_SIZE, "%s" SUFFIX, table);
    else
        (void)snprintf(out, NEEDLE__DEAD_LETTER_NAME_SIZE, "%.98s_%016" PRIx64 SUFFIX, table,
                       needle__hash(table, size, 0));
}
