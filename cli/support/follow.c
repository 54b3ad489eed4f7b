#include "support/follow.h"

#include <stdio.h>
#include <stdlib.h>

#include "support/console.h"
#include "support/job.h"
#include "support/report.h"

enum { DAY_MS = 86400000 };

/* Leaves *ms as it is if the option has no value. */
static int read_seconds(const cli_args *args, const char *option, uint64_t *ms)
{
    const char *text = cli_text(args, option);
    if (!text || !*text)
        return CLI_DONE;
    char *end;
    double value = strtod(text, &end) * 1000;
    if (*end || !(value >= 1 && value <= DAY_MS))
        return cli_usage("--%s takes a number of seconds from 0.001 to 86400, not \"%s\"", option, text);
    *ms = (uint64_t)value;
    return CLI_DONE;
}

static int show_updates(const cli_args *args, needle_follower *follower)
{
    int status = CLI_DONE;
    while (status == CLI_DONE) {
        needle_error err;
        char *report;
        if (needle_follower_next(follower, cli_hooks(), &report, &err) != NEEDLE_OK)
            return err.status == NEEDLE_ECANCELLED ? CLI_DONE : cli_fail(&err);
        status = cli_show(args, report, cli_show_build);
        needle_free(report);
        fflush(stdout);
    }
    return status;
}

int cli_follow(const cli_args *args, needle_follow_options options)
{
    if (cli_given(args, "fragment"))
        return cli_usage("--fragment cannot go with --follow, which writes many fragments");
    needle_job_options job = cli_job(args);
    options.struct_size = sizeof options;
    options.memory_bytes = job.memory_bytes;
    options.threads = job.threads;
    int status = read_seconds(args, "follow", &options.interval_ms);
    if (status == CLI_DONE)
        status = read_seconds(args, "settle", &options.settle_ms);
    if (status != CLI_DONE)
        return status;
    needle_follower *follower;
    needle_error err;
    if (needle_follower_open(cli_text(args, "index"), &options, &follower, &err) != NEEDLE_OK)
        return cli_fail(&err);
    status = show_updates(args, follower);
    needle_follower_close(follower);
    return status;
}
