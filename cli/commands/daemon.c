/* needle daemon: becomes needled, which is a program of its own so that this one loads no HTTP server. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "commands/commands.h"
#include "support/console.h"

#define PROGRAM "needled"

/* The daemon that was installed with this program comes before any other on the PATH. */
static void become_sibling(char **words)
{
    char path[PATH_MAX];
    ssize_t size = readlink("/proc/self/exe", path, sizeof path - sizeof PROGRAM);
    char *slash = size > 0 ? memrchr(path, '/', (size_t)size) : NULL;
    if (!slash)
        return;
    memcpy(slash + 1, PROGRAM, sizeof PROGRAM);
    execv(path, words);
}

static int run(const cli_args *args)
{
    char **words = calloc(args->operands.count + 2, sizeof *words);
    if (!words)
        return cli_out_of_memory();
    words[0] = PROGRAM;
    memcpy(words + 1, args->operands.items, args->operands.count * sizeof *words);
    become_sibling(words);
    execvp(PROGRAM, words);
    int cause = errno;
    free(words);
    return cli_failf(cause == ENOENT ? NEEDLE_ENOTFOUND : NEEDLE_EIO,
                     "cannot run " PROGRAM ", from beside this program or from the PATH: %s",
                     strerror(cause));
}

const cli_command cli_daemon_command = {
    .name = "daemon",
    .summary = "Serve lookups over HTTP, by running needled",
    .usage = "--index ROOT [OPTION...]\n--config FILE [OPTION...]",
    .description = "Every option goes to needled; `needled --help` lists them.",
    .example = "needle daemon --index idx/",
    .passthrough = true,
    .run = run,
};
