/* Everything that the commands print. Results go to stdout; errors, warnings and progress go to stderr. A
 * failed write to stdout is remembered and reported once, by cli_finish(), so commands need not check their
 * printing. */
#ifndef NEEDLE_CLI_SUPPORT_CONSOLE_H
#define NEEDLE_CLI_SUPPORT_CONSOLE_H

#include <stdio.h>

#include <needle/core.h>

#include "support/command.h"

#define CLI_PRINTF(fmt, first) __attribute__((format(printf, fmt, first)))

enum { CLI_DONE = 0, CLI_ERROR = 1, CLI_USAGE = 2, CLI_RETRY = 75 };

/* Sets what errors are reported under: the command that usage errors point to, and whether errors are also
 * given as JSON on stdout. */
void cli_begin(const char *command, bool json);

/* Flushes stdout, and turns the command's exit status into the process's. */
int cli_finish(int status);

/* Each prints one line on stderr, with control characters escaped, and returns the exit status for it. */
int cli_fail(const needle_error *err);
int cli_failf(needle_status status, const char *fmt, ...) CLI_PRINTF(2, 3);
int cli_usage(const char *fmt, ...) CLI_PRINTF(1, 2);
int cli_out_of_memory(void);

/* Prints one line on stderr and nothing on stdout, whatever the output format. */
void cli_complain(const char *fmt, ...) CLI_PRINTF(1, 2);
#define cli_warn(...) cli_complain("warning: " __VA_ARGS__)

/* Returns CLI_DONE for NEEDLE_OK, and otherwise does what cli_fail() does. */
int cli_check(needle_status status, const needle_error *err);

void cli_printf(const char *fmt, ...) CLI_PRINTF(1, 2);

/* Prints text from outside: safe for a terminal, or as a quoted JSON string. */
void cli_print_escaped(const char *text, size_t size);
void cli_print_json_string(const char *text, size_t size);

/* Returns an output that writes rows to stdout, in the format that the command line asks for. */
needle_output cli_output(const cli_args *args);

/* Hooks that print warnings, draw a progress bar if stderr is a terminal, and cancel on SIGINT or SIGTERM.
 * From the first call on, those signals only cancel; a second signal ends the process at once. */
const needle_hooks *cli_hooks(void);

/* Returns the signal that asked the command to stop, or 0. */
int cli_interrupted(void);

/* Takes the progress bar off the screen. Printing does this by itself. */
void cli_progress_clear(void);

#endif
