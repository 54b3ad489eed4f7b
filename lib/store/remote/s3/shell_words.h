/* Splits a line into words as a POSIX shell would, but expands nothing. AWS's files use this for the names of
 * sections and for commands. */
#ifndef NEEDLE_STORE_REMOTE_S3_SHELL_WORDS_H
#define NEEDLE_STORE_REMOTE_S3_SHELL_WORDS_H

#include "base/buf.h"

/* Appends each word and a NUL, and counts them. False if a quote is not closed, or a backslash ends the text.
 */
bool needle__shell_words(const char *text, needle__buf *out, size_t *count);

#endif
