/* Reading a whole file of at most 4 MiB, such as a key, a certificate or the configuration. */
#ifndef NEEDLE_DAEMON_SUPPORT_SMALL_FILE_H
#define NEEDLE_DAEMON_SUPPORT_SMALL_FILE_H

#include "base/buf.h"

/* Appends the file to `out`, which the caller releases whatever the outcome. */
bool small_file_read(const char *path, needle__buf *out, needle_error *err);

#endif
