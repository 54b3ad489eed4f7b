/* Read-only mappings of files that survive the loss of their pages.
 *
 * Touching a page that the file no longer has, or that its disk cannot give, raises SIGBUS. The program's
 * handler then calls needle_mend_fault(), which replaces the rest of the mapping by zeros and marks it as
 * lost. So whoever has read from a mapping asks afterwards whether it is lost, and discards the result if so.
 */
#ifndef NEEDLE_BASE_MAPPING_H
#define NEEDLE_BASE_MAPPING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct needle__mapping needle__mapping;

/* Maps a file. Returns NULL on failure, with errno set. The descriptor may be closed afterwards. */
needle__mapping *needle__mapping_open(int fd, size_t size);
void needle__mapping_close(needle__mapping *mapping); /* accepts NULL */

const uint8_t *needle__mapping_base(const needle__mapping *mapping);
/* Replaces the whole mapping by zeros, so that no signal is raised. */
void needle__mapping_abandon(needle__mapping *mapping);
bool needle__mapping_is_lost(const needle__mapping *mapping);

#endif
