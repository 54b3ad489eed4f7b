/* The host may have threads, and may reap children that it does not know. So the server is spawned and not
 * forked, and is signalled and awaited through a pidfd, which can never come to mean another process. */
#include "sql/fork_server.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/command.h"
#include "base/memory.h"
#include "sql/locate.h"
#include "sql/wire.h"

enum { EXIT_WAIT_MS = 1000 };

static const char *variable(const char *name)
{
    const char *value = secure_getenv(name);
    return value ? value : "";
}

static char *current_settings(void)
{
    return needle__format("%s\n%s", variable("NEEDLE_SQL_WORKER"), variable("NEEDLE_DUCKDB_LIB"));
}

/* These two return an errno value. The process gets no descriptor but its control socket. */
static int choose_descriptors(posix_spawn_file_actions_t *actions, int control)
{
    int code = posix_spawn_file_actions_adddup2(actions, control, NEEDLE__WIRE_CONTROL_FD);
    for (int standard = 0; code == 0 && standard <= STDERR_FILENO; standard++)
        code = posix_spawn_file_actions_addopen(actions, standard, "/dev/null", O_RDWR, 0);
    return code ? code : posix_spawn_file_actions_addclosefrom_np(actions, NEEDLE__WIRE_CONTROL_FD + 1);
}

/* In a group of its own, the process gets none of the signals that a terminal sends to the host. */
static int spawn(char *program, char *duckdb, int control, pid_t *pid)
{
    char *arguments[] = {program, (char *)NEEDLE__WIRE_VERSION, duckdb, NULL}, *environment[] = {NULL};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    needle__spawn_attributes_init(&attributes, POSIX_SPAWN_SETPGROUP);
    int code = choose_descriptors(&actions, control);
    if (code == 0)
        code = posix_spawn(pid, program, &actions, &attributes, arguments, environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return code;
}

static needle_status open_pair(int ends[2], needle_error *err)
{
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return needle__fail_errno(err, errno, "cannot make a socket for a SQL worker");
    return NEEDLE_OK;
}

static needle_status launch(needle__fork_server *server, char *program, char *duckdb, needle_error *err)
{
    int ends[2];
    pid_t pid = 0;
    NEEDLE__TRY(open_pair(ends, err));
    int code = spawn(program, duckdb, ends[1], &pid);
    close(ends[1]);
    int pidfd = code == 0 ? pidfd_open(pid, 0) : -1;
    if (pidfd >= 0) {
        server->running = true;
        server->control = ends[0];
        server->pidfd = pidfd;
        return NEEDLE_OK;
    }
    bool spawned = code == 0;
    code = spawned ? errno : code;
    shutdown(ends[0], SHUT_RDWR);
    close(ends[0]);
    if (spawned)
        waitpid(pid, NULL, 0);
    bool passing = code == EAGAIN || code == ENOMEM || code == EMFILE || code == ENFILE;
    return needle__fail(err, passing ? NEEDLE_EIO : NEEDLE_EUNSUPPORTED, "cannot %s %s: %s",
                        spawned ? "get a pidfd for" : "run", program, strerror(code));
}

static needle_status start(needle__fork_server *server, needle_error *err)
{
    char *program = NULL, *duckdb = NULL, *settings = current_settings();
    needle_status st = settings ? needle__sql_locate(&program, &duckdb, err) : needle__no_memory(err);
    if (st == NEEDLE_OK)
        st = launch(server, program, duckdb, err);
    if (st == NEEDLE_OK)
        server->settings = settings;
    else
        free(settings);
    free(program);
    free(duckdb);
    return st;
}

static bool has_exited(const needle__fork_server *server, int wait_ms)
{
    return poll(&(struct pollfd){server->pidfd, POLLIN, 0}, 1, wait_ms) > 0;
}

needle_status needle__fork_server_ask(needle__fork_server *server, bool ahead, int *lane, needle_error *err)
{
    needle__control control;
    needle__buf request = {0};
    int ends[2];
    *lane = -1;
    if (server->running && has_exited(server, 0))
        needle__fork_server_stop(server);
    if (!server->running)
        NEEDLE__TRY(start(server, err));
    NEEDLE__TRY(needle__control_init(&control, NULL, EXIT_WAIT_MS, err));
    NEEDLE__TRY(open_pair(ends, err));
    needle__wire_put_empty(&request, ahead ? NEEDLE__WIRE_FORK_AHEAD : NEEDLE__WIRE_FORK);
    needle_status st = needle__wire_send(server->control, &request, ends[1], &control, NULL);
    needle__buf_release(&request);
    close(ends[1]);
    if (st == NEEDLE_ENOMEM) {
        close(ends[0]);
        return needle__no_memory(err);
    }
    /* The lane then reads as that of a dead worker, and the next request starts another server. */
    if (st != NEEDLE_OK)
        needle__fork_server_stop(server);
    *lane = ends[0];
    return NEEDLE_OK;
}

bool needle__fork_server_is_outdated(const needle__fork_server *server)
{
    char *settings = server->running ? current_settings() : NULL;
    bool outdated = settings && strcmp(settings, server->settings) != 0;
    free(settings);
    return outdated;
}

/* Given the time, the server reaps its workers, so that none is left to a process 1 that reaps nothing. */
void needle__fork_server_stop(needle__fork_server *server)
{
    if (!server->running)
        return;
    shutdown(server->control, SHUT_RDWR);
    if (!has_exited(server, EXIT_WAIT_MS))
        pidfd_send_signal(server->pidfd, SIGKILL, NULL, 0);
    siginfo_t unused;
    while (waitid(P_PIDFD, (id_t)server->pidfd, &unused, WEXITED) != 0 && errno == EINTR)
        continue;
    needle__fork_server_forget(server);
}

void needle__fork_server_forget(needle__fork_server *server)
{
    if (server->running) {
        close(server->control);
        close(server->pidfd);
    }
    free(server->settings);
    *server = (needle__fork_server){0};
}
