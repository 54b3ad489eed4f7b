/* Opening the index of a command that reads one. */
#ifndef NEEDLE_CLI_SUPPORT_OPEN_H
#define NEEDLE_CLI_SUPPORT_OPEN_H

#include <needle/index.h>

#include "support/console.h"

/* clang-format off */
#define CLI_OPTIONS_OPEN \
    {"cache-mb", CLI_NUMBER, "N", "Bound on cached rows and blocks (default 64, but 0 for one key)", \
     .max = CLI_MAX_MB}, \
    {"full-index", CLI_FLAG, .help = "Read the whole index into memory first"}
/* clang-format on */

/* Opens an index as CLI_OPTIONS_OPEN say. Without --cache-mb, there is a cache only if `cached`. Returns an
 * exit status. */
static inline int cli_open_index_at(const cli_args *args, const char *root, bool cached, needle_index **index)
{
    needle_index_options options = {.struct_size = sizeof options,
                                    .cache_bytes = cli_number(args, "cache-mb", 0) << 20};
    needle_error err;
    if (cli_given(args, "cache-mb") ? options.cache_bytes == 0 : !cached)
        options.flags |= NEEDLE_INDEX_NO_CACHE;
    if (cli_given(args, "full-index"))
        options.flags |= NEEDLE_INDEX_FULL;
    return cli_check(needle_index_open(root, &options, index, &err), &err);
}

static inline int cli_open_index_with(const cli_args *args, bool cached, needle_index **index)
{
    return cli_open_index_at(args, cli_text(args, "index"), cached, index);
}

static inline int cli_open_index(const cli_args *args, needle_index **index)
{
    return cli_open_index_with(args, true, index);
}

#endif
