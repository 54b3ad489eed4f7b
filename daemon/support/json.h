/* Helpers for the JSON that the daemon writes with jansson. */
#ifndef NEEDLE_DAEMON_SUPPORT_JSON_H
#define NEEDLE_DAEMON_SUPPORT_JSON_H

#include <jansson.h>

#include "base/buf.h"

/* Appends `value` as compact JSON, and takes its reference. NULL counts as a failed allocation. */
void json_write(needle__buf *out, json_t *value);

/* Makes a JSON string. If `text` is not UTF-8, its bytes outside ASCII become question marks. */
json_t *json_from_text(const char *text);

#endif
