/* Gathering the keys of a command, from the command line or from a file that has one key on each line. */
#ifndef NEEDLE_CLI_SUPPORT_KEYS_H
#define NEEDLE_CLI_SUPPORT_KEYS_H

#include "support/command.h"

/* clang-format off */
#define CLI_OPTION_ENCODING \
    {"encoding", CLI_TEXT, "NAME", .help = "The encoding of a text file, such as windows-1252 (default UTF-8)"}
#define CLI_OPTION_KEYS_FILE \
    {"keys-file", CLI_TEXT, "F", .help = "Take the keys from this file, one a line; - is standard input"}, \
    CLI_OPTION_ENCODING
/* clang-format on */

typedef struct {
    needle_text *items;
    size_t count;
    char *contents; /* the file's text, which `items` point into */
    size_t size;
    const char **untils; /* NULL, or a time for each key; the text of both then follows this array */
} cli_keys;

/* Takes the keys from `typed`, which usage errors call `name`, or else from --keys-file. There must be at
 * least one key. Returns an exit status. The caller releases `keys` whatever the outcome. */
int cli_keys_gather(const cli_args *args, cli_list typed, const char *name, cli_keys *keys);

/* The same for items that the caller will split into fields, so that quotes are no cause for a warning. */
int cli_keys_gather_fields(const cli_args *args, cli_list typed, const char *name, cli_keys *keys);
void cli_keys_release(cli_keys *keys);

#endif
