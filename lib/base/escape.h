/* Showing text from outside on a terminal. Control characters, characters that reorder or hide the text
 * around them, and bytes that are not UTF-8 are shown as backslash escapes, so that they cannot act. */
#ifndef NEEDLE_BASE_ESCAPE_H
#define NEEDLE_BASE_ESCAPE_H

#include "base/bytes.h"

enum { NEEDLE__ESCAPE_SIZE = 12 };

/* Consumes one or more characters of `text`, which must not be empty, and returns the bytes to show for them.
 * Those lie in `text` or in `scratch`. Adds the terminal cells that they take to *width. */
needle__bytes needle__escape_next(needle__bytes *text, char scratch[NEEDLE__ESCAPE_SIZE], size_t *width);

#endif
