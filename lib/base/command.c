#include "base/command.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/system.h"

enum { OUTPUT, COMPLAINT, STREAMS };
enum { TICK_MS = 20, QUOTED_BYTES = 300 };

typedef struct {
    pid_t pid; /* 0 once it has been waited for */
    int wait_status;
    struct pollfd pipes[STREAMS]; /* a descriptor is -1 once its stream has ended */
    needle__buf *texts[STREAMS];
} child;

void needle__spawn_attributes_init(posix_spawnattr_t *attributes, int flags)
{
    sigset_t all, none;
    sigfillset(&all);
    sigemptyset(&none);
    posix_spawnattr_init(attributes);
    posix_spawnattr_setsigdefault(attributes, &all);
    posix_spawnattr_setsigmask(attributes, &none);
    posix_spawnattr_setflags(attributes, (short)(POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK | flags));
}

/* Returns an errno value. */
static int spawn(const char *const *arguments, const int ends[STREAMS], pid_t *pid)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    needle__spawn_attributes_init(&attributes, 0);
    int code = posix_spawn_file_actions_adddup2(&actions, ends[OUTPUT], STDOUT_FILENO);
    code = code ? code : posix_spawn_file_actions_adddup2(&actions, ends[COMPLAINT], STDERR_FILENO);
    code = code ? code : posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    code = code ? code : posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    code = code ? code
                : posix_spawnp(pid, arguments[0], &actions, &attributes, (char *const *)arguments, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return code;
}

static needle_status start(child *c, const char *const *arguments, needle_error *err)
{
    int ends[STREAMS] = {-1, -1}, code = 0;
    for (size_t i = 0; i < STREAMS && !code; i++) {
        int pair[2] = {-1, -1};
        code = pipe2(pair, O_CLOEXEC) == 0 ? 0 : errno;
        c->pipes[i] = (struct pollfd){.fd = pair[0], .events = POLLIN};
        ends[i] = pair[1];
    }
    code = code ? code : spawn(arguments, ends, &c->pid);
    for (size_t i = 0; i < STREAMS; i++) {
        if (ends[i] >= 0)
            close(ends[i]);
    }
    if (!code)
        return NEEDLE_OK;
    c->pid = 0;
    needle__fail_errno(err, code, "it cannot be started");
    return needle__error_prefix(err, NEEDLE_ESTOREACCESS, "%s", arguments[0]);
}

static needle_status read_stream(child *c, size_t stream, needle_error *err)
{
    char bytes[4096];
    ssize_t got = read(c->pipes[stream].fd, bytes, sizeof bytes);
    if (got == 0 || (got < 0 && errno != EINTR)) {
        close(c->pipes[stream].fd);
        c->pipes[stream].fd = -1;
    }
    if (got > 0 && !needle__buf_append(c->texts[stream], bytes, (size_t)got))
        return needle__no_memory(err);
    if (c->texts[stream]->size > NEEDLE__COMMAND_OUTPUT_LIMIT)
        return needle__fail(err, NEEDLE_ESTOREACCESS, "it printed more than %d bytes",
                            NEEDLE__COMMAND_OUTPUT_LIMIT);
    return NEEDLE_OK;
}

/* An agent that the program leaves running may hold the pipes open, so the program's exit ends the wait. If
 * the process ignores SIGCHLD, the exit status is lost, and the output must speak for itself. */
static needle_status await(child *c, const needle__control *control, needle_error *err)
{
    uint64_t deadline_ns = needle__monotonic_ns() + (uint64_t)NEEDLE__COMMAND_TIMEOUT_MS * 1000000;
    for (;;) {
        if (c->pid && waitpid(c->pid, &c->wait_status, WNOHANG) != 0)
            c->pid = 0;
        bool ending = c->pipes[OUTPUT].fd < 0;
        int wait_ms = ending ? 1 : TICK_MS;
        int ready = poll(c->pipes, STREAMS, c->pid ? wait_ms : 0);
        if (ready == 0 && !c->pid)
            return NEEDLE_OK;
        for (size_t i = 0; ready > 0 && i < STREAMS; i++) {
            if (c->pipes[i].revents)
                NEEDLE__TRY(read_stream(c, i, err));
        }
        NEEDLE__TRY(needle__control_check(control, err));
        if (needle__monotonic_ns() >= deadline_ns)
            return needle__fail(err, NEEDLE_ESTOREACCESS, "it did not finish within %d s",
                                NEEDLE__COMMAND_TIMEOUT_MS / 1000);
    }
}

static needle_status judge(const child *c, needle_error *err)
{
    const needle__buf *complaint = c->texts[COMPLAINT];
    if (WIFSIGNALED(c->wait_status))
        return needle__fail(err, NEEDLE_ESTOREACCESS, "it was killed by signal %d", WTERMSIG(c->wait_status));
    if (WEXITSTATUS(c->wait_status) == 0)
        return NEEDLE_OK;
    int size = (int)NEEDLE__MIN(complaint->size, QUOTED_BYTES);
    while (size > 0 && complaint->data[size - 1] == '\n')
        size--;
    return needle__fail(err, NEEDLE_ESTOREACCESS, "it exited with status %d%s%.*s",
                        WEXITSTATUS(c->wait_status), size ? ": " : "", size,
                        size ? (const char *)complaint->data : "");
}

needle_status needle__command_run(const char *const *arguments, needle__buf *out,
                                  const needle__control *control, needle_error *err)
{
    needle__buf complaint = {0};
    child c = {.pipes = {{.fd = -1}, {.fd = -1}}, .texts = {out, &complaint}};
    needle_status st = start(&c, arguments, err);
    if (st == NEEDLE_OK)
        st = await(&c, control, err);
    if (st == NEEDLE_OK)
        st = judge(&c, err);
    if (c.pid) {
        kill(c.pid, SIGKILL);
        while (waitpid(c.pid, NULL, 0) < 0 && errno == EINTR) {
        }
    }
    for (size_t i = 0; i < STREAMS; i++) {
        if (c.pipes[i].fd >= 0)
            close(c.pipes[i].fd);
    }
    needle__buf_release(&complaint);
    return st;
}
