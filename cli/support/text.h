/* Formatting for a terminal: text that came from outside, and sizes in bytes. */
#ifndef NEEDLE_CLI_SUPPORT_TEXT_H
#define NEEDLE_CLI_SUPPORT_TEXT_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* Writes text with the escapes of base/escape.h, and returns the terminal cells that it takes. With a NULL
 * `out` it only counts them. */
size_t cli_put_escaped(FILE *out, const char *text, size_t size);

/* A size for people, such as "1.5 MB". */
typedef struct {
    char text[24];
} cli_size;
cli_size cli_format_size(double bytes);

#endif
