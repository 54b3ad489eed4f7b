/* Files on a plain web server. They can be read, but not listed or written, and need no credentials. */
#ifndef NEEDLE_STORE_REMOTE_HTTP_HTTP_H
#define NEEDLE_STORE_REMOTE_HTTP_HTTP_H

#include "store/remote/client/service.h"

extern const needle__service needle__http_service;

#endif
