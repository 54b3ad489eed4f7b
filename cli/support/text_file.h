/* A text file that an option names, read whole and converted to UTF-8. */
#ifndef NEEDLE_CLI_SUPPORT_TEXT_FILE_H
#define NEEDLE_CLI_SUPPORT_TEXT_FILE_H

#include <stddef.h>

typedef struct {
    const char *path;     /* "-" is standard input */
    const char *what;     /* such as "keys file", for messages */
    const char *encoding; /* unless it has a byte order mark; NULL: UTF-8 */
    int most_mb;
} cli_text_file;

/* Returns the file's name as messages show it, after `what`. */
const char *cli_text_file_name(const cli_text_file *file);

/* Reads the file. Returns an exit status. The caller gives *text, which ends in a NUL, to needle_free(). */
int cli_text_file_read(const cli_text_file *file, char **text, size_t *size);

#endif
