/* libmicrohttpd's callbacks, which carry a request from its first line to its reply. Each takes the port. */
#ifndef NEEDLE_DAEMON_SERVER_EXCHANGE_H
#define NEEDLE_DAEMON_SERVER_EXCHANGE_H

#include <microhttpd.h>

#include "routes/routes.h"

void exchange_connection_changed(void *owner, struct MHD_Connection *connection, void **state,
                                 enum MHD_ConnectionNotificationCode change);

/* The request line is in. Returns the `state` of the two below. */
void *exchange_begin(void *owner, const char *target, struct MHD_Connection *connection);

/* Called with the headers, with each chunk of the body, and when the request is whole. */
enum MHD_Result exchange_advance(void *owner, struct MHD_Connection *connection, const char *url,
                                 const char *method, const char *version, const char *chunk,
                                 size_t *chunk_size, void **state);

/* The reply is sent, or the connection lost. */
void exchange_end(void *owner, struct MHD_Connection *connection, void **state,
                  enum MHD_RequestTerminationCode outcome);

#endif
