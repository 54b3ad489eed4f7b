/* The daemon's log, which is JSON Lines on standard error. A thread of its own writes them in batches from a
 * bounded queue, so a stalled log reader costs lines, which a metric counts, and never holds up a request. */
#ifndef NEEDLE_DAEMON_SUPPORT_LOG_H
#define NEEDLE_DAEMON_SUPPORT_LOG_H

#include "base/buf.h"
#include "support/fail.h"

typedef enum { LOG_INFO, LOG_WARNING, LOG_ERROR } log_level;

bool log_start(needle_error *err);
void log_stop(void); /* writes what is queued, unless that blocks */

/* Logs a line with `message`, and with `table` unless that is NULL. */
void log_event(log_level level, const char *event, const char *table, const char *fmt, ...)
    NEEDLE__PRINTF(4, 5);

/* For a line with other members: begin it, append each as `,"name":value`, and submit it, which also releases
 * the buffer. */
void log_begin(needle__buf *line, log_level level, const char *event);
void log_text(needle__buf *line, const char *name, const char *text);
void log_submit(needle__buf *line);

#endif
