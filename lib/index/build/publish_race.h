/* Publishing safely on a server that ignores the conditions of a PUT, as some S3 servers do.
 *
 * Each writer stores its state object and then lists the folder, so of two writers that race, at least one
 * sees the other's state. A writer that sees no competitor may go ahead on any server. A writer that sees
 * a competitor first tests whether the server honours conditional PUTs. If the server does not, the writer
 * gives up. */
#ifndef NEEDLE_INDEX_BUILD_PUBLISH_RACE_H
#define NEEDLE_INDEX_BUILD_PUBLISH_RACE_H

#include "index/build/update_internal.h"

/* NEEDLE_ECONFLICT if the registry is no longer the one that the update started from. */
needle_status needle__update_check_registry(const needle__update *update, needle_error *err);

/* Call this once the state is written. NEEDLE_ECONFLICT if publishing could overwrite another writer's
 * registry. */
needle_status needle__update_check_race(const needle__update *update, needle_error *err);

#endif
