/* Reads, wipes and hides text that holds credentials. */
#ifndef NEEDLE_STORE_REMOTE_CLIENT_SECRET_TEXT_H
#define NEEDLE_STORE_REMOTE_CLIENT_SECRET_TEXT_H

#include <jansson.h>

#include "base/buf.h"

enum { NEEDLE__SECRET_TEXT_LIMIT = 1 << 20 }; /* bytes of a file or reply that holds credentials */

/* Wipes the buffer, and releases it. */
void needle__secret_release(needle__buf *buf);

/* Drops the blanks and line ends at the end. */
void needle__secret_trim(needle__buf *text);

/* Appends a file, trimmed. A missing file is NEEDLE_ESTOREACCESS. Tokens in files are replaced as they age,
 * so read the file at each renewal. */
needle_status needle__secret_file_read(const char *path, needle__buf *out, needle_error *err);

/* Reads a file that holds a JSON object, which the caller releases. A missing file is NEEDLE_ENOTFOUND. No
 * message quotes the file. */
needle_status needle__secret_file_json(const char *path, json_t **out, needle_error *err);

/* A member of an object, or NULL unless it is a string that is not empty. */
const char *needle__secret_member(const json_t *object, const char *name);

/* Returns what a server `said`, or "" if that is NULL or repeats any part of `secret`, which may be NULL. */
const char *needle__secret_unless_quoted(const char *said, const char *secret);

#endif
