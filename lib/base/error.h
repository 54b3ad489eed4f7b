/* Filling a needle_error. The layer that finds a fault sets it, and each layer above prefixes its context. */
#ifndef NEEDLE_BASE_ERROR_H
#define NEEDLE_BASE_ERROR_H

#include <needle/core.h>

#define NEEDLE__PRINTF(fmt, first) __attribute__((format(printf, fmt, first)))

/* Control characters and invalid UTF-8 in the arguments are escaped, so a message stays one line of text.
 * An HTTP URL loses its password and its query. */
void needle__error_set(needle_error *err, needle_status status, const char *fmt, ...) NEEDLE__PRINTF(3, 4);
void needle__error_add_prefix(needle_error *err, needle_status status, const char *fmt, ...)
    NEEDLE__PRINTF(3, 4);

/* These yield `status`, which they evaluate twice, in a form that static analysis can follow. */
#define needle__fail(err, status, ...) (needle__error_set((err), (status), __VA_ARGS__), (status))
#define needle__error_prefix(err, status, ...) \
    (needle__error_add_prefix((err), (status), __VA_ARGS__), (status))
#define needle__no_memory(err) needle__fail((err), NEEDLE_ENOMEM, "out of memory")

/* Sets "<context>: <strerror>", with the status that fits `code`, an errno value. */
needle_status needle__fail_errno(needle_error *err, int code, const char *fmt, ...) NEEDLE__PRINTF(3, 4);

/* Returns from a function that holds nothing, if `call` fails. */
#define NEEDLE__TRY(call)                   \
    do {                                    \
        needle_status try_status_ = (call); \
        if (try_status_ != NEEDLE_OK)       \
            return try_status_;             \
    } while (0)

/* Returns NEEDLE_EINVAL from a public function that holds nothing, if its argument `pointer` is NULL. */
#define NEEDLE__REQUIRE(pointer, err) \
    NEEDLE__TRY((pointer) ? NEEDLE_OK : needle__fail((err), NEEDLE_EINVAL, "`%s` is NULL", #pointer))

/* NEEDLE_EINVAL for a caller's {NULL, n} with n > 0, which must not pass for "not given". */
needle_status needle__text_check(needle_text text, const char *what, needle_error *err);

#endif
