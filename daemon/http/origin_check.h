/* Keeps web pages away from a daemon that asks for no token. Any page can make its visitor's browser send a
 * request to loopback. It can also read the reply, if it first points its own host name at that address. */
#ifndef NEEDLE_DAEMON_HTTP_ORIGIN_CHECK_H
#define NEEDLE_DAEMON_HTTP_ORIGIN_CHECK_H

#include "http/request.h"

/* Whether `cors_origins` lists the origin. */
bool origin_is_listed(const settings *config, const char *origin);

/* Makes the reply an error unless `authority`, a HOST or HOST:PORT from the request, names this daemon. */
bool origin_check_host(request *req, needle_text authority);

/* Makes the reply an error unless a page of this origin may POST. `host` may be NULL. */
bool origin_check_post(request *req, const char *origin, const char *host);

#endif
