/* The indexes being served. Each has a thread that watches its registry, so a store that hangs delays no
 * other index. */
#ifndef NEEDLE_DAEMON_WORKERS_INDEXES_H
#define NEEDLE_DAEMON_WORKERS_INDEXES_H

#include <needle/auth.h>
#include <needle/follow.h>
#include <needle/index.h>
#include <needle/lake.h>

#include "base/buf.h"
#include "config/settings.h"

typedef struct index_set index_set;
typedef struct served_index served_index;

/* Opens the configured indexes. `config` must outlive the set. Returns NULL on failure. */
index_set *indexes_open(const settings *config, needle_error *err);

/* Gives the role indexer a few seconds to build the indexes that are missing. */
void indexes_await_builds(index_set *self);

/* Asks the threads to end. Returns false if a thread is still stuck in a store shortly after, and the set
 * must then be left open. This function and the next accept NULL. */
bool indexes_stop(index_set *self);
void indexes_close(index_set *self);

/* Returns the table name that a request means if it gives none: that of the only index, or else
 * DEFAULT_TABLE. */
const char *indexes_default_name(const index_set *self);
served_index *indexes_find(index_set *self, const char *name); /* NULL if there is none */

/* Calls needle_scope_check_tables() for the indexes together with the lake, which may be NULL. */
needle_status indexes_check_scope(index_set *self, const needle_scope *scope, needle_lake *lake,
                                  needle_error *err);

/* Makes every thread look for a new registry now. */
void indexes_refresh_soon(index_set *self);

/* Whether each index is served within its lag, and its Parquet files can be
 * reached. A probe of the files is reused for a second, since anyone may ask. */
bool indexes_ready(index_set *self);

/* Gives the largest lag of any index, and says whether that tells anything: it does if this daemon follows an
 * index, or cannot load a registry. */
bool indexes_lag(index_set *self, uint64_t *ms);

/* Whether some index's newest registry cannot be loaded, or the last poll of its source failed. */
bool indexes_failing(index_set *self);

void indexes_write_metrics(index_set *self, needle__buf *out);

const char *served_index_name(const served_index *self);
needle_index *served_index_handle(const served_index *self);      /* NULL until the index is built */
needle_follower *served_index_follower(const served_index *self); /* NULL unless this daemon follows it */
void served_index_refresh_soon(served_index *self);

/* How long the index has been behind its source, if this daemon follows it, or behind its registry. */
uint64_t served_index_lag_ms(served_index *self);

/* Returns a number that grows each time that the index moves to a new registry. */
uint64_t served_index_generation(served_index *self);

/* For a lookup that met a changed file: looks for a new registry at once, and waits for one while the index
 * has a follower. Says whether the index has moved on from `generation` before the deadline, which is on
 * clock_ms(). Another try may then succeed. */
bool served_index_catch_up(served_index *self, uint64_t generation, uint64_t deadline_ms,
                           const needle_hooks *hooks);

/* One short step of that wait, for a caller who watches several indexes. Sets *expected if another is
 * worthwhile. */
bool served_index_await(served_index *self, uint64_t generation, uint64_t deadline_ms, bool *expected);

#endif
