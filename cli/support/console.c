/* Output, errors and exit statuses. */
#include "support/console.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>

#include "base/json.h"
#include "support/text.h"

enum { MESSAGE_BYTES = 2048 };

static struct {
    const char *command;
    bool json;
    int write_error; /* the errno of the first write to stdout that failed */
    bool stopped_by_output;
    bool mid_line; /* rows were cut off inside a line */
} console;

void cli_begin(const char *command, bool json)
{
    console.command = command;
    console.json = json;
}

static void note_write_error(void)
{
    if (ferror(stdout) && !console.write_error)
        console.write_error = errno ? errno : EIO;
}

void cli_printf(const char *fmt, ...)
{
    va_list ap;
    cli_progress_clear();
    va_start(ap, fmt);
    vprintf(fmt, ap);
    va_end(ap);
    note_write_error();
}

void cli_print_escaped(const char *text, size_t size)
{
    cli_progress_clear();
    cli_put_escaped(stdout, text, size);
    note_write_error();
}

void cli_print_json_string(const char *text, size_t size)
{
    cli_progress_clear();
    needle__buf quoted = {0};
    needle__json_quote(&quoted, text, size);
    if (!quoted.failed)
        fwrite(quoted.data, 1, quoted.size, stdout);
    else if (!console.write_error)
        console.write_error = ENOMEM;
    needle__buf_release(&quoted);
    note_write_error();
}

static int write_rows(void *context, const void *data, size_t size)
{
    (void)context;
    if (cli_interrupted())
        return EINTR;
    cli_progress_clear();
    if (size > 0) {
        fwrite(data, 1, size, stdout);
        console.mid_line = ((const char *)data)[size - 1] != '\n';
    }
    note_write_error();
    return console.write_error;
}

needle_output cli_output(const cli_args *args)
{
    uint32_t flags = args->raw_csv ? NEEDLE_OUTPUT_RAW_CSV : 0;
    if (cli_given(args, "int64-as-string"))
        flags |= NEEDLE_OUTPUT_INT64_AS_STRING;
    return (needle_output){
        .struct_size = sizeof(needle_output), .write = write_rows, .format = args->format, .flags = flags};
}

static void flush_output(void)
{
    fflush(stdout);
    note_write_error();
}

void cli_complain(const char *fmt, ...)
{
    char message[MESSAGE_BYTES + 64];
    va_list ap;
    va_start(ap, fmt);
    vsnprintf(message, sizeof message, fmt, ap);
    va_end(ap);
    flockfile(stderr);
    cli_progress_clear();
    flush_output();
    fputs("needle: ", stderr);
    cli_put_escaped(stderr, message, strlen(message));
    fputc('\n', stderr);
    funlockfile(stderr);
}

static int report_failure(needle_status status, const char *message)
{
    /* The failure is the output's, and cli_finish() names its cause. */
    console.stopped_by_output = console.write_error != 0;
    if (console.stopped_by_output)
        return CLI_ERROR;
    if (cli_interrupted()) {
        status = NEEDLE_ECANCELLED;
        message = "interrupted";
    }
    if (console.json) {
        cli_printf("%s{\"error\":\"%s\",\"message\":", console.mid_line ? "\n" : "",
                   needle_status_name(status));
        cli_print_json_string(message, strlen(message));
        cli_printf("}\n");
    }
    if (status == NEEDLE_EINVAL)
        cli_complain("%s", message);
    else
        cli_complain("%s [%s]", message, needle_status_name(status));
    return status == NEEDLE_ECONFLICT ? CLI_RETRY : CLI_ERROR;
}

int cli_fail(const needle_error *err)
{
    return report_failure(err->status, err->message);
}

int cli_check(needle_status status, const needle_error *err)
{
    return status == NEEDLE_OK ? CLI_DONE : cli_fail(err);
}

int cli_failf(needle_status status, const char *fmt, ...)
{
    char message[MESSAGE_BYTES];
    va_list ap;
    va_start(ap, fmt);
    vsnprintf(message, sizeof message, fmt, ap);
    va_end(ap);
    return report_failure(status, message);
}

int cli_out_of_memory(void)
{
    return report_failure(NEEDLE_ENOMEM, "out of memory");
}

int cli_usage(const char *fmt, ...)
{
    char message[MESSAGE_BYTES / 2];
    va_list ap;
    va_start(ap, fmt);
    vsnprintf(message, sizeof message, fmt, ap);
    va_end(ap);
    cli_failf(NEEDLE_EINVAL, "%s (see 'needle %s%s--help')", message, console.command ? console.command : "",
              console.command ? " " : "");
    return CLI_USAGE;
}

int cli_finish(int status)
{
    cli_progress_clear();
    flush_output();
    if (cli_interrupted() && (status != CLI_DONE || console.write_error)) {
        /* A shell stops a loop or script only if its child died of the signal. */
        signal(cli_interrupted(), SIG_DFL);
        raise(cli_interrupted());
    }
    /* A reader that has seen enough, such as head, is no failure. */
    if (console.write_error == EPIPE)
        return console.stopped_by_output ? CLI_DONE : status;
    if (console.write_error) {
        cli_complain("cannot write to standard output: %s [io_error]", strerror(console.write_error));
        return status == CLI_DONE ? CLI_ERROR : status;
    }
    return status;
}
