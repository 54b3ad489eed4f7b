#include "base/control.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/options.h"
#include "base/system.h"

needle_status needle__control_init(needle__control *control, const needle_hooks *hooks, uint64_t timeout_ms,
                                   needle_error *err)
{
    bool bounded = timeout_ms > 0 && timeout_ms < UINT64_MAX / 2 / 1000000;
    control->other_traffic = NULL;
    control->deadline_ns = bounded ? needle__monotonic_ns() + timeout_ms * 1000000 : 0;
    return NEEDLE__OPTIONS(&control->hooks, hooks, err);
}

needle_status needle__control_check(const needle__control *control, needle_error *err)
{
    if (!control)
        return NEEDLE_OK;
    if (control->hooks.cancelled && control->hooks.cancelled(control->hooks.context))
        return needle__fail(err, NEEDLE_ECANCELLED, "cancelled");
    if (control->deadline_ns && needle__monotonic_ns() >= control->deadline_ns)
        return needle__fail(err, NEEDLE_ETIMEOUT, "the time limit ran out");
    return NEEDLE_OK;
}

void needle__control_progress(const needle__control *control, const char *stage, uint64_t done,
                              uint64_t total)
{
    if (control && control->hooks.progress)
        control->hooks.progress(control->hooks.context, stage, done, total);
}

void needle__control_log(const needle__control *control, needle_log_level level, const char *fmt, ...)
{
    if (!control || !control->hooks.log)
        return;
    char text[4096];
    va_list args;
    va_start(args, fmt);
    vsnprintf(text, sizeof text, fmt, args);
    va_end(args);

    needle_error line; /* escaped as an error's message is */
    needle__error_set(&line, NEEDLE_OK, "%s", text);
    control->hooks.log(control->hooks.context, level, line.message);
}
