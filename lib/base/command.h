/* Starts other programs, such as one that the user has named as a source of credentials. */
#ifndef NEEDLE_BASE_COMMAND_H
#define NEEDLE_BASE_COMMAND_H

#include <spawn.h>

#include "base/buf.h"
#include "base/control.h"

/* Sets up the attributes of a child that neither blocks nor ignores a signal, whatever its parent does.
 * `flags` are further POSIX_SPAWN_* flags. The caller destroys the attributes. */
void needle__spawn_attributes_init(posix_spawnattr_t *attributes, int flags);

enum { NEEDLE__COMMAND_TIMEOUT_MS = 60000, NEEDLE__COMMAND_OUTPUT_LIMIT = 1 << 20 };

/* Runs `arguments`, a list that ends in NULL and whose first word is looked for on the PATH, and appends its
 * standard output to `out`. The program gets our environment, no input, and none of our descriptors. It is
 * killed if it passes a limit above, or if `control` says to stop.
 *
 * If it cannot start or does not exit with 0, the status is NEEDLE_ESTOREACCESS. The message quotes the start
 * of its standard error, and never its arguments or its output, since those may be secret. */
needle_status needle__command_run(const char *const *arguments, needle__buf *out,
                                  const needle__control *control, needle_error *err);

#endif
