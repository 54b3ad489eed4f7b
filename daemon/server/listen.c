#include "server/listen.h"

#include <gnutls/gnutls.h>
#include <microhttpd.h>
#include <poll.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

#include "base/buf.h"
#include "server/exchange.h"
#include "support/fail.h"
#include "support/log.h"
#include "support/threads.h"

enum {
    STACK_BYTES = 2 << 20,
    SURPLUS_CONNECTIONS = 256, /* beyond the limit, accepted only to be told to come back */
    COMPLAINT_GAP_MS = 1000,
    BACKLOG_WAIT_MS = 200
};

bool listen_check_tls(const char *certificate, const char *private_key, needle_error *err)
{
    gnutls_datum_t chain = {(unsigned char *)certificate, (unsigned)strlen(certificate)};
    gnutls_datum_t key = {(unsigned char *)private_key, (unsigned)strlen(private_key)};
    gnutls_certificate_credentials_t credentials;
    int code = gnutls_certificate_allocate_credentials(&credentials);
    if (code >= 0) {
        code = gnutls_certificate_set_x509_key_mem(credentials, &chain, &key, GNUTLS_X509_FMT_PEM);
        gnutls_certificate_free_credentials(credentials);
    }
    return code >= 0 || fail(err, "%s", gnutls_strerror(code));
}

/* libmicrohttpd speaks of clients that hang up or send no HTTP. Anyone can cause that, so few are logged. */
NEEDLE__PRINTF(2, 0) static void log_complaint(void *unused, const char *fmt, va_list args)
{
    static _Atomic uint64_t next_ms;
    (void)unused;
    uint64_t due = next_ms, now = clock_ms();
    if (now < due || !atomic_compare_exchange_strong(&next_ms, &due, now + COMPLAINT_GAP_MS))
        return;
    char message[256];
    vsnprintf(message, sizeof message, fmt, args);
    log_event(LOG_INFO, "http", NULL, "%.*s", (int)strcspn(message, "\n"), message);
}

bool listen_start(port *self, needle_error *err)
{
    int listener = address_listen(&self->address, err);
    if (listener < 0)
        return false;
    const settings *config = self->service->settings;
    connections_init(&self->connections, config, self->max_connections);
    self->listener = -1;

    /* The slack lets us answer headers that are well over the limit ourselves, in JSON. */
    intptr_t connection_bytes = (intptr_t)config->max_header_bytes * 4 + (16 << 10);
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, listener, NULL},
        {MHD_OPTION_CONNECTION_LIMIT, (intptr_t)self->max_connections + SURPLUS_CONNECTIONS, NULL},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, connection_bytes, NULL},
        {MHD_OPTION_THREAD_STACK_SIZE, STACK_BYTES, NULL},
        {MHD_OPTION_SIGPIPE_HANDLED_BY_APP, 1, NULL},
        {self->certificate ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END, 0, (void *)self->certificate},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, (void *)self->private_key},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"},
        {MHD_OPTION_END, 0, NULL},
    };
    unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC |
                     MHD_USE_ERROR_LOG | (self->certificate ? MHD_USE_TLS : 0);
    // clang-format off
    self->server = MHD_start_daemon(flags, 0, NULL, NULL, exchange_advance, self,
                                    MHD_OPTION_EXTERNAL_LOGGER, log_complaint, NULL,
                                    MHD_OPTION_NOTIFY_CONNECTION, exchange_connection_changed, self,
                                    MHD_OPTION_URI_LOG_CALLBACK, exchange_begin, self,
                                    MHD_OPTION_NOTIFY_COMPLETED, exchange_end, self,
                                    MHD_OPTION_ARRAY, options,
                                    MHD_OPTION_END);
    // clang-format on
    if (!self->server)
        return fail(err, "cannot start the HTTP server");

    char text[ADDRESS_TEXT_SIZE];
    address_format((const struct sockaddr *)&self->address.storage, text);
    needle__buf line = {0};
    log_begin(&line, LOG_INFO, self->for_metrics ? "listening_for_metrics" : "listening");
    needle__buf_printf(&line, ",\"url\":\"%s://%s\"", self->certificate ? "https" : "http", text);
    log_text(&line, "version", needle_version());
    log_submit(&line);
    return true;
}

void listen_stop_accepting(port *self)
{
    if (!self->server)
        return;
    /* Connections that the kernel has completed would be reset with the socket, so let those in first. */
    struct pollfd backlog = {MHD_get_daemon_info(self->server, MHD_DAEMON_INFO_LISTEN_FD)->listen_fd, POLLIN,
                             0};
    for (int waited = 0; waited < BACKLOG_WAIT_MS && poll(&backlog, 1, 0) > 0; waited++)
        poll(NULL, 0, 1);
    self->listener = MHD_quiesce_daemon(self->server);
    /* The socket may not be closed before the server stops; this refuses newcomers meanwhile. */
    shutdown(self->listener, SHUT_RDWR);
}

size_t listen_sweep(port *self)
{
    return self->server ? connections_sweep(&self->connections, self->service->draining) : 0;
}

void listen_end(port *self)
{
    if (!self->server)
        return;
    MHD_stop_daemon(self->server);
    self->server = NULL;
    if (self->listener >= 0)
        close(self->listener);
}
