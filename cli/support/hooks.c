/* The library's callbacks: warnings, the progress bar, and stopping on a signal. The bar's state is guarded
 * by stderr's own lock, because warnings come from any thread. */
#include <inttypes.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "support/clock.h"
#include "support/console.h"

enum { BAR_CELLS = 30, REDRAW_NS = 100 * 1000 * 1000 };

static atomic_int stop_signal;

static struct {
    bool shown;
    uint64_t drawn_ns;
    char stage[48];
} bar;

void cli_progress_clear(void)
{
    flockfile(stderr);
    if (bar.shown) {
        fputs("\r\033[K", stderr);
        fflush(stderr);
    }
    bar.shown = false;
    funlockfile(stderr);
}

static int terminal_columns(void)
{
    struct winsize size;
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

static void draw(uint64_t done, uint64_t total)
{
    char line[160];
    if (total == 0) {
        snprintf(line, sizeof line, "%s %" PRIu64, bar.stage, done);
    } else {
        char cells[BAR_CELLS + 1] = {0};
        double share = done < total ? (double)done / (double)total : 1;
        memset(cells, '-', BAR_CELLS);
        memset(cells, '#', (size_t)(share * BAR_CELLS));
        snprintf(line, sizeof line, "%s [%s] %3d%% %" PRIu64 "/%" PRIu64, bar.stage, cells,
                 (int)(share * 100), done, total);
    }
    /* A line that wrapped could not be drawn over. */
    fprintf(stderr, "\r%.*s\033[K", terminal_columns() - 1, line);
    fflush(stderr);
    bar.shown = true;
}

static void on_progress(void *context, const char *stage, uint64_t done, uint64_t total)
{
    (void)context;
    uint64_t now = cli_now_ns();
    flockfile(stderr);
    if (now - bar.drawn_ns >= REDRAW_NS || (total > 0 && done == total) ||
        strncmp(stage, bar.stage, sizeof bar.stage - 1) != 0) {
        snprintf(bar.stage, sizeof bar.stage, "%s", stage);
        bar.drawn_ns = now;
        draw(done, total);
    }
    funlockfile(stderr);
}

static void on_log(void *context, needle_log_level level, const char *message)
{
    (void)context;
    if (level >= NEEDLE_LOG_WARNING)
        cli_warn("%s", message);
}

static int on_poll(void *context)
{
    (void)context;
    return cli_interrupted();
}

int cli_interrupted(void)
{
    return atomic_load_explicit(&stop_signal, memory_order_relaxed);
}

static void on_signal(int number)
{
    stop_signal = number;
}

/* A signal that the parent ignores, as a shell does for background jobs, stays ignored. */
static void catch_once(int number)
{
    struct sigaction before, action = {.sa_handler = on_signal, .sa_flags = (int)SA_RESETHAND};
    if (sigaction(number, NULL, &before) == 0 && before.sa_handler != SIG_IGN)
        sigaction(number, &action, NULL);
}

const needle_hooks *cli_hooks(void)
{
    static needle_hooks hooks;
    if (hooks.struct_size == 0) {
        const char *term = getenv("TERM");
        bool terminal = isatty(STDERR_FILENO) && !(term && strcmp(term, "dumb") == 0);
        hooks = (needle_hooks){.struct_size = sizeof hooks,
                               .log = on_log,
                               .progress = terminal ? on_progress : NULL,
                               .cancelled = on_poll};
        catch_once(SIGINT);
        catch_once(SIGTERM);
    }
    return &hooks;
}
