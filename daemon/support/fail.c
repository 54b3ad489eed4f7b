#include "support/fail.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

PRINTF(3, 0) static void set_message(needle_error *err, bool keep_cause, const char *fmt, va_list args)
{
    char line[sizeof err->message];
    vsnprintf(line, sizeof line, fmt, args);
    if (keep_cause) {
        size_t size = strlen(line);
        if (snprintf(line + size, sizeof line - size, ": %s", err->message) < 0)
            line[size] = '\0';
    }
    for (char *c = line; *c; c++) {
        if ((unsigned char)*c < ' ' || *c == '\x7f')
            *c = '?';
    }
    memcpy(err->message, line, strlen(line) + 1);
}

bool fail(needle_error *err, const char *fmt, ...)
{
    va_list args;
    va_start(args, fmt);
    set_message(err, false, fmt, args);
    va_end(args);
    err->status = NEEDLE_EINVAL;
    return false;
}

bool fail_within(needle_error *err, const char *fmt, ...)
{
    va_list args;
    va_start(args, fmt);
    set_message(err, true, fmt, args);
    va_end(args);
    return false;
}
