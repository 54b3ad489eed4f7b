/* The daemon's own error messages. */
#ifndef NEEDLE_DAEMON_SUPPORT_FAIL_H
#define NEEDLE_DAEMON_SUPPORT_FAIL_H

#include <stdbool.h>

#include <needle/core.h>

#define PRINTF(fmt, first) __attribute__((format(printf, fmt, first)))

/* Set, or put context before, a one-line message. Both return false. */
bool fail(needle_error *err, const char *fmt, ...) PRINTF(2, 3);
bool fail_within(needle_error *err, const char *fmt, ...) PRINTF(2, 3);

#endif
