/* Showing text that came from outside, and sizes. */
#ifndef NEEDLE_CLI_SUPPORT_TEXT_H
#define NEEDLE_CLI_SUPPORT_TEXT_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Writes text so that it cannot act on a terminal: control characters, and bytes that are not UTF-8, become
 * backslash escapes. Returns the characters written; with a NULL `out` it only counts them. */
size_t cli_put_escaped(FILE *out, const char *text, size_t size);

bool cli_is_utf8(const char *text, size_t size);

/* Writes a quoted JSON string. Each byte that is not UTF-8 becomes U+FFFD. */
void cli_put_json_string(FILE *out, const char *text, size_t size);

/* A size for people, such as "1.5 MB". */
typedef struct {
    char text[24];
} cli_size;
cli_size cli_format_size(double bytes);

#endif
