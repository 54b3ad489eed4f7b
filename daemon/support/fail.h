/* The daemon's functions report a failure by returning false. These forms of base/error.h yield false. */
#ifndef NEEDLE_DAEMON_SUPPORT_FAIL_H
#define NEEDLE_DAEMON_SUPPORT_FAIL_H

#include <stdbool.h>

#include "base/error.h"

/* Sets the message of an error. */
#define fail(err, ...)                                        \
    __extension__({                                           \
        needle__error_set((err), NEEDLE_EINVAL, __VA_ARGS__); \
        false;                                                \
    })

/* Puts context before the message of an error that is already set. */
#define fail_within(err, ...)                                        \
    __extension__({                                                  \
        needle__error_add_prefix((err), (err)->status, __VA_ARGS__); \
        false;                                                       \
    })

#endif
