/* The query's tables, as the library has described them. Each time that a statement is bound, its references
 * to tables are numbered in order, so that each can be pruned by itself. */
#ifndef NEEDLE_SQL_WORKER_TABLES_H
#define NEEDLE_SQL_WORKER_TABLES_H

#include "sql/wire.h"

/* The first column of needle_scan() holds nothing, since DuckDB reads that one when it only counts rows. */
#define NEEDLE__DUCK_DUMMY "needle dummy"

/* The numbers that needle_scan() takes in place of a reference's. */
enum {
    NEEDLE__DUCK_LOOKUP = -1,
    NEEDLE__DUCK_INFORMATION = -2,
    NEEDLE__DUCK_UNPRUNED = -3,
    NEEDLE__DUCK_JOIN_KEYS = -4
};

typedef struct {
    size_t number;    /* its place among the known tables */
    const char *name; /* as the statement spells it */
    needle__wire_name_kind kind;
    needle__wire_table facts;
    needle__field schema;
    const char **column_names; /* which differ in more than case */
} needle__duck_table;

/* The rows of a table that a scan must give. */
typedef struct {
    needle__wire_keys by;
    needle__buf keys; /* each is sized text */
    size_t key_count;
    int64_t since_ms, until_ms;
} needle__duck_rows;

#define NEEDLE__DUCK_ALL_ROWS ((needle__duck_rows){.since_ms = INT64_MIN, .until_ms = INT64_MAX})

/* A subquery or a join prunes a scan only if it gives at most this many keys. */
enum { NEEDLE__DUCK_MOST_FOUND_KEYS = 1000 };

typedef struct {
    const needle__duck_table *table; /* NULL: nothing is known of the reference */
    needle__duck_rows rows;
} needle__duck_pruning;

/* Asks the library, unless the table is known. NULL if the query can reach none of that name. */
const needle__duck_table *needle__duck_table_find(needle__wire_name_kind kind, const char *name);

/* The tables that the query has found so far, from 0 on; NULL after the last. */
const needle__duck_table *needle__duck_table_known(size_t number);

/* Numbers the reference that is being bound. */
int64_t needle__duck_next_reference(bool *standing_in);

/* While this is on, names are bound to stand-ins; see stand_in.h. Gives the number of references that were
 * bound to stand-ins since the last call. */
size_t needle__duck_tables_stand_in(bool on);

/* Comes between preparing a statement and executing it. `items` has one for each reference, and must live as
 * long as the query. They are used only if the statement turns out to have exactly that many. */
void needle__duck_tables_prune(const needle__duck_pruning *items, size_t count);

/* Sets the rows that a scan of NEEDLE__DUCK_JOIN_KEYS reads, until the next call. NULL means all rows. */
void needle__duck_tables_prune_join_keys(const needle__duck_rows *rows);

/* The rows that the scan of a reference needs. */
needle__duck_rows needle__duck_rows_of(const needle__duck_table *table, int64_t reference);

/* Forgets all of the above, at the end of a query. */
void needle__duck_tables_forget(void);

#endif
