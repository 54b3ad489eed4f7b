/* needle-sql-worker: the fork server, and the workers that it forks. sql/wire.h describes both. */
#include <errno.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "sql/worker/binding.h"
#include "sql/worker/database.h"
#include "sql/worker/huge_pages.h"
#include "sql/worker/lanes.h"
#include "sql/worker/sandbox.h"
#include "sql/worker/statement.h"
#include "sql/worker/utc.h"

enum {
    IDLE_MS = 60000,      /* after which a worker exits */
    LARGE_IDLE_MS = 1000, /* the same, once it has grown to LARGE_BYTES */
    LARGE_BYTES = 128 << 20,
    FORKS_BEFORE_HUGE_CODE = 8, /* a program that needs fewer workers would not win the copy's time back */
    FRESH_BYTES = 64 << 20      /* more than a worker has after a small query, DuckDB's code included */
};

/* The fork server runs this, so that workers inherit the setup that DuckDB leaves for its first query. It is
 * kept small, since a worker must copy each inherited page that it writes to. */
#define WARM_UP "SELECT now()::DATE::VARCHAR"

/* Most of a new worker's first query goes to page faults, which this takes ahead of time. */
#define FAULT_IN \
    "SELECT range::VARCHAR AS k, count(*) AS n FROM range(3) WHERE k <> '' GROUP BY k ORDER BY n LIMIT 1"

static size_t shared_code_bytes; /* which count as resident in each worker, and belong to the fork server */

static needle_status prepare(const char *version, const char *duckdb, needle_error *err)
{
    duck_database *database;
    duck_connection *connection;
    if (strcmp(version, NEEDLE__WIRE_VERSION) != 0)
        return needle__fail(err, NEEDLE_EUNSUPPORTED,
                            "%s is of release %s, and this program needs that of %s", program_invocation_name,
                            NEEDLE__WIRE_VERSION, version);
    NEEDLE__TRY(needle__duck_open(duckdb, &database, err));
    NEEDLE__TRY(needle__duck_connect(&connection, err));
    needle__duck_utc_register(connection);
    needle_status st = needle__duck_binding_register(database, connection, err);
    if (st == NEEDLE_OK)
        st = needle__duck_execute(
            connection,
            "SET GLOBAL TimeZone = 'UTC'; SET GLOBAL Calendar = 'gregorian'; SELECT json('1');"
            "SET allowed_configs = ['memory_limit']; SET lock_configuration = true;" WARM_UP,
            err);
    needle__duck.disconnect(&connection);
    if (st != NEEDLE_OK)
        return needle__error_prefix(err, NEEDLE_EUNSUPPORTED,
                                    "%s must have the extensions icu and json built in", duckdb);
    malloc_trim(0);
    return needle__sandbox_enter(err);
}

/* Parts of DuckDB's C API abort, or follow a null pointer, when an allocation fails. */
static void explain_crash(int signal_number)
{
    (void)signal_number;
    if (errno == ENOMEM)
        needle__lane_fail_for_memory();
    _exit(EXIT_FAILURE);
}

static needle_status say_hello(int socket, needle_error *err)
{
    int self = pidfd_open(getpid(), 0);
    if (self < 0)
        return needle__fail(err, NEEDLE_EUNSUPPORTED, "a SQL worker cannot get its pidfd: %s",
                            strerror(errno));
    needle__wire_put_empty(needle__lane_out(), NEEDLE__WIRE_HELLO);
    needle_status st = needle__wire_send(socket, needle__lane_out(), self, NULL, err);
    close(self);
    return st;
}

/* Freed memory stays mapped and counts against the system's limit, so a worker that has used much of its
 * limit leaves the next query to a new one. */
static bool await_query(int socket, uint64_t memory_bytes)
{
    struct rusage usage = {0};
    getrusage(RUSAGE_SELF, &usage);
    uint64_t used =
        ((uint64_t)usage.ru_maxrss << 10) - NEEDLE__MIN((uint64_t)usage.ru_maxrss << 10, shared_code_bytes);
    if (used > NEEDLE__MAX(memory_bytes / 2, FRESH_BYTES))
        return false;
    return poll(&(struct pollfd){socket, POLLIN, 0}, 1, used >= LARGE_BYTES ? LARGE_IDLE_MS : IDLE_MS) != 0;
}

static needle_status fault_in(needle_error *err)
{
    duck_connection *connection;
    NEEDLE__TRY(needle__duck_connect(&connection, err));
    needle_status st = needle__duck_execute(connection, FAULT_IN, err);
    needle__duck.disconnect(&connection);
    return st;
}

/* After a failure a worker exits, so no query meets what a failed one left half done. */
static _Noreturn void work(int socket, pid_t server, bool ahead)
{
    needle_error err;
    needle__message query = {0};
    uint64_t memory_bytes;
    close(NEEDLE__WIRE_CONTROL_FD);
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != server)
        _exit(EXIT_FAILURE);
    needle__lane_open(socket);
    sigaction(SIGABRT, &(struct sigaction){.sa_handler = explain_crash}, NULL);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = explain_crash}, NULL);
    needle_status st = say_hello(socket, &err);
    if (st == NEEDLE_OK)
        st = needle__sandbox_narrow(&err);
    if (st == NEEDLE_OK && ahead)
        st = fault_in(&err);
    while (st == NEEDLE_OK) {
        needle__lane_call(&query);
        needle__wire_put_empty(needle__lane_out(), NEEDLE__WIRE_STARTED);
        needle__lane_send();
        errno = 0;
        st = needle__duck_answer(query.rest, &memory_bytes, &err);
        if (st != NEEDLE_OK)
            break;
        needle__wire_put_empty(needle__lane_out(), NEEDLE__WIRE_DONE);
        needle__lane_send();
        if (!await_query(socket, memory_bytes))
            _exit(EXIT_SUCCESS);
    }
    needle__lane_fail(st, &err);
}

static void refuse(int socket, const needle_error *failure)
{
    needle__buf out = {0};
    needle__wire_put_failure(&out, failure);
    (void)needle__wire_send(socket, &out, -1, NULL, NULL);
    needle__buf_release(&out);
}

static void fork_worker(int socket, bool ahead)
{
    static size_t forks;
    needle_error err;
    if (++forks == FORKS_BEFORE_HUGE_CODE)
        shared_code_bytes = needle__huge_pages_for_code();
    pid_t server = getpid(), child = fork();
    if (child == 0)
        work(socket, server, ahead);
    if (child < 0) {
        needle__error_set(&err, NEEDLE_EIO, "cannot fork a SQL worker: %s", strerror(errno));
        refuse(socket, &err);
    }
}

/* The workers share the server's process group. With SIGCHLD ignored, wait() returns once all have exited. */
static void end_workers(void)
{
    (void)signal(SIGTERM, SIG_IGN);
    kill(-getpid(), SIGTERM);
    wait(NULL);
}

int main(int argc, char **argv)
{
    needle_error failure;
    needle__message request = {0};
    if (argc != 3) {
        (void)fputs("needle-sql-worker is started by libneedle. To run SQL, use `needle sql`.\n", stderr);
        return 2;
    }
    (void)signal(SIGCHLD, SIG_IGN);
    needle_status st = prepare(argv[1], argv[2], &failure);
    failure.status = NEEDLE_EUNSUPPORTED;
    for (int socket;
         needle__wire_receive(NEEDLE__WIRE_CONTROL_FD, 0, &request, &socket, NULL, NULL) == NEEDLE_OK;) {
        if (socket < 0)
            continue;
        if (st == NEEDLE_OK)
            fork_worker(socket, request.kind == NEEDLE__WIRE_FORK_AHEAD);
        else
            refuse(socket, &failure);
        close(socket);
    }
    end_workers();
    _exit(EXIT_SUCCESS); /* DuckDB's destructors would only take time */
}
