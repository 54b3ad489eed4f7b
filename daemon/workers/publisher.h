/* The role `publisher`, which keeps the Iceberg metadata of every published table current. */
#ifndef NEEDLE_DAEMON_WORKERS_PUBLISHER_H
#define NEEDLE_DAEMON_WORKERS_PUBLISHER_H

#include "workers/role.h"

role_fn publisher_publish;

#endif
