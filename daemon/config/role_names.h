/* The `roles` setting, which chooses the kinds of work that one daemon does. */
#ifndef NEEDLE_DAEMON_CONFIG_ROLE_NAMES_H
#define NEEDLE_DAEMON_CONFIG_ROLE_NAMES_H

#include "config/settings.h"

#define ROLE_API "api"
#define ROLE_INGEST "ingest"
#define ROLE_COMPACTOR "compactor"
#define ROLE_VIEWS "views"
#define ROLE_GC "gc"
#define ROLE_INDEXER "indexer"
#define ROLE_PUBLISHER "publisher"

/* Fails unless every name in the setting is a role. */
bool role_names_check(const settings *config, needle_error *err);

/* Whether the daemon has the role called `name`. */
bool role_names_include(const settings *config, const char *name);

/* Whether the daemon keeps this index current. Unless `roles` names the indexer, only a declared index is
 * followed, so that a daemon which is only told to serve an index never writes to it. */
bool role_names_follow(const settings *config, const index_settings *index);

#endif
