/* The indexes being served. Each has a thread that follows its registry, so a store that hangs delays no
 * other index. */
#ifndef NEEDLE_DAEMON_WORKERS_INDEXES_H
#define NEEDLE_DAEMON_WORKERS_INDEXES_H

#include <needle/auth.h>
#include <needle/index.h>
#include <needle/lake.h>

#include "base/buf.h"
#include "config/settings.h"

typedef struct tables tables;
typedef struct table table;

/* `config` must outlive the set. NULL on failure. */
tables *tables_open(const settings *config, needle_error *err);

/* Asks the threads to end. False if one is still stuck in a store shortly after; the set must then be left
 * open. Both accept NULL. */
bool tables_stop(tables *self);
void tables_close(tables *self);

/* The name that a request means if it gives none: that of the only table, or else DEFAULT_TABLE. */
const char *tables_default_name(const tables *self);
table *tables_find(tables *self, const char *name); /* NULL if there is none */

/* needle_scope_check_tables() for the indexes together with the lake, which may be NULL. */
needle_status tables_check_scope(tables *self, const needle_scope *scope, needle_lake *lake,
                                 needle_error *err);

/* Makes every thread look for a new registry now. */
void tables_refresh_soon(tables *self);

/* Whether each index and its lake can be reached. An answer is reused for a second, since anyone may ask. */
bool tables_ready(tables *self);

void tables_write_metrics(tables *self, needle__buf *out);

const char *table_name(const table *self);
needle_index *table_index(const table *self);

/* Grows each time that the table moves to a new registry. */
uint64_t table_generation(table *self);

/* For a lookup that met a changed file: looks for a new registry at once, and says whether the table has
 * moved on from `generation`, in which case another try may succeed. */
bool table_catch_up(table *self, uint64_t generation);

#endif
