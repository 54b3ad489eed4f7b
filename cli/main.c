/* The needle program: finds the command, parses its arguments and runs it. */
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "bus_errors.h"
#include "commands/commands.h"
#include "support/console.h"

#define ADDRESS(name) &cli_##name##_command,
static const cli_command *const commands[] = {CLI_COMMANDS(ADDRESS) NULL};

static int run_version(const cli_args *args)
{
    cli_printf(args->json ? "{\"version\":\"%s\"}\n" : "needle %s\n", needle_version());
    return CLI_DONE;
}

const cli_command cli_version_command = {
    .name = "version",
    .summary = "Print the version",
    .usage = "",
    .example = "needle version --json",
    .run = run_version,
};

static const cli_command *find_command(const char *name)
{
    if (strcmp(name, "--version") == 0 || strcmp(name, "-V") == 0)
        return &cli_version_command;
    const cli_command *const *command = commands;
    while (*command && strcmp((*command)->name, name) != 0)
        command++;
    return *command;
}

static int unknown_command(const char *name)
{
    cli_suggestion suggestion = {.word = name + strspn(name, "-")};
    if (name[0] == '-')
        return cli_usage("the command comes first, before '%s'", name);
    for (const cli_command *const *command = commands; *command; command++)
        cli_suggest(&suggestion, (*command)->name);
    if (suggestion.best)
        return cli_usage("unknown command '%s'; did you mean '%s'?", name, suggestion.best);
    return cli_usage("unknown command '%s'", name);
}

/* Known before parsing, so that a usage error can be given as JSON too. */
static bool asks_for_json(char **words)
{
    for (; *words && strcmp(*words, "--") != 0; words++)
        if (strcmp(*words, "--json") == 0 || strcasecmp(*words, "--format=json") == 0 ||
            (strcmp(*words, "--format") == 0 && words[1] && strcasecmp(words[1], "json") == 0))
            return true;
    return false;
}

static int run_command(const cli_command *command, char **words)
{
    cli_args args;
    cli_begin(command->name, asks_for_json(words));
    int status = cli_parse(command, words, &args);
    if (status == CLI_DONE && args.help)
        cli_help_command(command);
    else if (status == CLI_DONE)
        status = command->run(&args);
    cli_args_release(&args);
    return status;
}

static int dispatch(char **words)
{
    cli_begin(NULL, asks_for_json(words));
    if (!words[0])
        return cli_usage("a command is required, such as index or query");
    bool help =
        strcmp(words[0], "help") == 0 || strcmp(words[0], "--help") == 0 || strcmp(words[0], "-h") == 0;
    if (help && (!words[1] || words[1][0] == '-')) {
        cli_help_overview(commands);
        return CLI_DONE;
    }
    const cli_command *command = find_command(words[help]);
    if (!command)
        return unknown_command(words[help]);
    return run_command(command, help ? (char *[]){"--help", NULL} : words + 1);
}

/* A file opened as descriptor 1 or 2 would receive our messages. Each stand-in is opened the wrong way
 * round, so using it still fails. */
static void reserve_standard_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY) < 0)
            return;
}

/* A wave of remote reads takes one connection for each range, within this limit. */
static void allow_more_open_files(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

int main(int argc, char **argv)
{
    static char line[BUFSIZ];
    reserve_standard_descriptors();
    allow_more_open_files();
    setvbuf(stderr, line, _IOLBF, sizeof line);
    /* A closed pipe and a file size limit then come back from write() as errors. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    catch_bus_errors();
    return cli_finish(dispatch(argv + (argc > 0)));
}
