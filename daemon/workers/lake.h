/* The managed lake being served: opening it, creating what the configuration declares, and watching it. */
#ifndef NEEDLE_DAEMON_WORKERS_LAKE_H
#define NEEDLE_DAEMON_WORKERS_LAKE_H

#include <needle/lake.h>

#include "base/buf.h"
#include "config/settings.h"

/* Opens the lake, and creates the tables that the configuration declares. With the `check` setting, it
 * creates nothing. The caller closes *out whatever the outcome. */
bool lake_open(const settings *config, needle_lake **out, needle_error *err);

/* Whether the catalog and the store answer. An answer is reused for a second, since anyone may ask. */
bool lake_ready(needle_lake *lake);

void lake_write_metrics(needle_lake *lake, needle__buf *out);

#endif
