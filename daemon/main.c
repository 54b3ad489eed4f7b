/* needled: checks its settings, opens the indexes and the lake, listens, and drains when it is told to stop.
 */
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "base/buf.h"
#include "bus_errors.h"
#include "config/credentials.h"
#include "config/role_names.h"
#include "config/settings_table.h"
#include "routes/routes.h"
#include "server/listen.h"
#include "support/fail.h"
#include "support/log.h"
#include "support/metrics.h"
#include "support/small_file.h"
#include "support/threads.h"
#include "workers/lake.h"
#include "workers/topics.h"

enum {
    EXIT_USAGE = 2,
    SWEEP_MS = 100,
    DRAIN_SWEEP_MS = 10,
    CANCEL_MS = 1000,
    METRICS_CONNECTIONS = 64,
    SPARE_DESCRIPTORS = 512
};

typedef struct {
    service service;
    port api;
    port metrics;
    needle__buf certificate;
    needle__buf private_key;
    uint64_t drain_deadline_ms;
} server;

/* `lacks` is what the port would need in order to face a network, or NULL. */
static bool check_exposure(const settings *config, const port *one, const char *text, const char *lacks,
                           needle_error *err)
{
    if (!lacks || address_is_loopback(&one->address))
        return true;
    if (!config->insecure)
        return fail(
            err,
            "refusing to listen on %s without %s: beyond loopback, set --tls-cert, --tls-key and a token "
            "(NEEDLED_TOKEN or a JWT key), or accept the risk with --insecure",
            text, lacks);
    log_event(LOG_WARNING, "insecure", NULL,
              "WARNING: INSECURE. %s is open to the network without %s, because of --insecure", text, lacks);
    return true;
}

static bool plan_ports(server *self, const settings *config, needle_error *err)
{
    const char *lacks = config->tls_cert ? NULL : "TLS";
    if (!credentials_are_set(config))
        lacks = lacks ? "TLS and a token" : "a token";
    else if (!lacks && credentials_are_weak(config))
        lacks = "a JWT secret of 32 bytes or more";

    self->api = (port){.service = &self->service,
                       .groups = (role_names_include(config, ROLE_API) ? ROUTES_API : 0) | ROUTES_PROBES |
                                 (config->metrics_listen ? 0 : ROUTES_METRICS),
                       .max_connections = config->max_connections};
    self->metrics = (port){.service = &self->service,
                           .groups = ROUTES_PROBES | ROUTES_METRICS,
                           .for_metrics = true,
                           .max_connections = METRICS_CONNECTIONS};
    if (!address_parse(config->bind, &self->api.address, err))
        return fail_within(err, "bind");
    if (config->metrics_listen && !address_parse(config->metrics_listen, &self->metrics.address, err))
        return fail_within(err, "metrics_listen");
    return check_exposure(config, &self->api, config->bind, lacks, err) &&
           (!config->metrics_listen ||
            check_exposure(config, &self->metrics, config->metrics_listen, lacks, err));
}

static bool load_tls(server *self, const settings *config, needle_error *err)
{
    if (!config->tls_cert)
        return true;
    if (!small_file_read(config->tls_cert, &self->certificate, err) ||
        !small_file_read(config->tls_key, &self->private_key, err))
        return false;
    self->api.certificate = needle__buf_string(&self->certificate);
    self->api.private_key = needle__buf_string(&self->private_key);
    if (config->metrics_listen && !address_is_loopback(&self->metrics.address)) {
        self->metrics.certificate = needle__buf_string(&self->certificate);
        self->metrics.private_key = needle__buf_string(&self->private_key);
    }
    return listen_check_tls(needle__buf_string(&self->certificate), needle__buf_string(&self->private_key),
                            err) ||
           fail_within(err, "cannot use the certificate %s with the key %s", config->tls_cert,
                       config->tls_key);
}

static void raise_descriptor_limit(const settings *config)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return;
    struct rlimit raised = {limit.rlim_max, limit.rlim_max};
    uint64_t allowed = setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
    if (allowed < config->max_connections + SPARE_DESCRIPTORS)
        log_event(LOG_WARNING, "few_descriptors", NULL,
                  "the limit of %" PRIu64 " open files is too low for %" PRIu64 " connections", allowed,
                  config->max_connections);
}

/* Everything that can be wrong is found before a port is opened. */
static bool prepare(server *self, const settings *config, needle_error *err)
{
    self->service.settings = config;
    tenants_init(&self->service.tenants, config);
    work_queue_init(&self->service.work_queues[POOL_LOOKUPS], config,
                    share_of(config->workers, config->tenant_workers), METRIC_WORKERS_BUSY,
                    METRIC_WORKERS_MAX);
    work_queue_init(&self->service.work_queues[POOL_SQL], config,
                    share_of(config->sql_workers, config->tenant_sql_workers), METRIC_SQL_BUSY,
                    METRIC_SQL_MAX);
    metric_add(METRIC_START_TIME, time(NULL));
    metric_add(METRIC_CONNECTIONS_MAX, (int64_t)config->max_connections);
    settings_warn_of_strays();
    raise_descriptor_limit(config);
    if (!plan_ports(self, config, err) || !load_tls(self, config, err) ||
        !credentials_load(config, &self->service.auth, err))
        return false;
    self->service.indexes = indexes_open(config, err);
    return self->service.indexes && (!config->lake || lake_open(config, &self->service.lake, err)) &&
           topics_open(config, self->service.lake, err);
}

static sigset_t handled_signals(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGTERM);
    sigaddset(&set, SIGINT);
    sigaddset(&set, SIGHUP);
    return set;
}

/* Waits up to `ms`, and says whether a signal asked us to stop. */
static bool told_to_stop(server *self, long ms)
{
    sigset_t set = handled_signals();
    int caught = sigtimedwait(&set, NULL, &(struct timespec){.tv_nsec = ms * 1000000});
    if (caught == SIGHUP)
        indexes_refresh_soon(self->service.indexes);
    return caught == SIGTERM || caught == SIGINT;
}

/* False if clients remain after `ms`, or after another signal. */
static bool await_clients(server *self, uint64_t ms)
{
    for (uint64_t deadline = clock_ms() + ms; listen_sweep(&self->api) > 0;) {
        if (clock_ms() >= deadline || told_to_stop(self, DRAIN_SWEEP_MS))
            return false;
    }
    return true;
}

/* Returns whether every request has ended. */
static bool serve_until_stopped(server *self)
{
    while (!told_to_stop(self, SWEEP_MS)) {
        listen_sweep(&self->api);
        listen_sweep(&self->metrics);
    }
    self->service.draining = true;
    self->drain_deadline_ms = clock_ms() + self->service.settings->drain_ms;
    roles_ask_to_stop(self->service.roles);
    listen_stop_accepting(&self->api);
    log_event(LOG_INFO, "draining", NULL, "finishing the requests under way");
    if (await_clients(self, self->service.settings->drain_ms))
        return true;
    log_event(LOG_WARNING, "drain_cut_short", NULL, "cancelling the requests that remain");
    self->service.cancelled = true;
    return await_clients(self, CANCEL_MS);
}

/* Returns whether every role has ended. What one leaves half done was never committed. */
static bool stop_roles(server *self)
{
    uint64_t soonest = clock_ms() + CANCEL_MS;
    roles_ask_to_stop(self->service.roles);
    if (roles_await(self->service.roles,
                    self->drain_deadline_ms > soonest ? self->drain_deadline_ms : soonest))
        return true;
    log_event(LOG_WARNING, "drain_cut_short", NULL, "leaving background work unfinished");
    return false;
}

static int run(const settings *config)
{
    server self = {0};
    needle_error err;
    if (!log_start(&err)) {
        fprintf(stderr, "needled: %s\n", err.message);
        return EXIT_FAILURE;
    }
    bool ok = prepare(&self, config, &err), quiet = true;
    if (ok && !config->check) {
        /* Until here a signal ends the process at once: a large index can take long to open. */
        sigset_t set = handled_signals();
        pthread_sigmask(SIG_BLOCK, &set, NULL);
        ok = roles_start(config, self.service.lake, self.service.indexes, &self.service.roles, &err);
        if (ok)
            indexes_await_builds(self.service.indexes);
        ok = ok && (!config->metrics_listen || listen_start(&self.metrics, &err)) &&
             listen_start(&self.api, &err);
        if (ok)
            quiet = serve_until_stopped(&self);
        quiet = stop_roles(&self) && quiet;
        if (ok)
            log_event(LOG_INFO, "stopped", NULL, "exiting");
    }
    if (quiet) {
        listen_end(&self.api);
        listen_end(&self.metrics);
        quiet = indexes_stop(self.service.indexes);
    }
    log_stop();
    if (!ok)
        fprintf(stderr, "needled: %s\n", err.message);
    else if (config->check)
        puts("ok");
    int status = ok ? EXIT_SUCCESS : EXIT_FAILURE;
    if (!quiet) { /* a thread is stuck in a store or on a client, and still uses what we would release */
        fflush(stdout);
        _exit(status);
    }
    roles_close(self.service.roles);
    topics_close(config);
    needle_lake_close(self.service.lake);
    indexes_close(self.service.indexes);
    tenants_release(&self.service.tenants);
    needle_auth_close(self.service.auth);
    needle__buf_release(&self.certificate);
    needle__buf_release(&self.private_key);
    return status;
}

/* glibc lets each thread hoard up to 240 kB of freed blocks, which with a thread for each connection makes
 * memory creep for a long time. Only a variable read at startup bounds that, so set it and start again. */
static void bound_thread_caches(char **argv)
{
    const char *program = (const char *)getauxval(AT_EXECFN); // NOLINT(performance-no-int-to-ptr)
    if (program && !getauxval(AT_SECURE) && !getenv("GLIBC_TUNABLES") &&
        setenv("GLIBC_TUNABLES", "glibc.malloc.tcache_count=1", 0) == 0)
        execv(program, argv);
}

int main(int argc, char **argv)
{
    bound_thread_caches(argv);
    catch_bus_errors();
    settings config;
    needle_error err;
    int status = EXIT_SUCCESS;
    settings_outcome outcome = settings_load(argc, argv, &config, &err);
    if (outcome != SETTINGS_OK) {
        fprintf(stderr, "needled: %s%s\n", err.message,
                outcome == SETTINGS_WRONG_USAGE ? " (see --help)" : "");
        status = outcome == SETTINGS_WRONG_USAGE ? EXIT_USAGE : EXIT_FAILURE;
    } else if (config.help) {
        settings_print_help(stdout);
    } else if (config.version) {
        printf("needled %s\n", needle_version());
    } else {
        signal(SIGPIPE, SIG_IGN);
        status = run(&config);
    }
    settings_release(&config);
    return status;
}
