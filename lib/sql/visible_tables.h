/* What one query may reach: the tables of a lake and the indexes that its scope allows.
 *
 * A table is looked for only when the statement names it, so a query costs the same however many tables the
 * lake has. DuckDB binds every name before it reads a row. The first scan therefore freezes the lake at one
 * commit, with just the tables that were named. */
#ifndef NEEDLE_SQL_VISIBLE_TABLES_H
#define NEEDLE_SQL_VISIBLE_TABLES_H

#include <needle/sql.h>
#include <pthread.h>
#include <stdatomic.h>

#include "column/key.h"
#include "index/read/snapshot.h"

typedef enum {
    NEEDLE__SQL_BY_LOOKUP,     /* in the lake; values of `key` are looked up */
    NEEDLE__SQL_BY_TENANT,     /* in the lake; each value of `key` is a namespace to scan */
    NEEDLE__SQL_HITS,          /* the rows of the query's own key, in an index */
    NEEDLE__SQL_INDEX,         /* a named index: the rows of the query's key, or else of given keys */
    NEEDLE__SQL_ABOUT_TABLES,  /* information_schema.tables */
    NEEDLE__SQL_ABOUT_COLUMNS, /* information_schema.columns */
} needle__sql_route;

typedef struct {
    size_t id; /* its position among the tables found so far */
    const char *name;
    needle__sql_route route;
    needle__field schema; /* the columns that the caller may see, under the caller's names */
    ptrdiff_t key, time;  /* positions in `schema` of the columns by which a scan can prune; -1: none */
    int64_t time_unit_ns; /* of `time`; 0: as its type says */
    size_t cheapest;      /* the column to read when only rows are counted */
    /* The columns of the lookup key; none if it is hidden. */
    const needle__field *key_parts[NEEDLE__MAX_KEY_PARTS];
    size_t key_part_count;
    uint64_t rows; /* a guess for the planner, which tells nothing of other tenants */
    bool is_view;
    needle__snapshot *snapshot; /* of an index */
    int64_t stored_ids[2];      /* in the lake: its own, and that of a view's source or else its own again */
} needle__sql_table;

typedef struct {
    const needle_sql_options *options;
    const needle__control *control;
    needle_lake *lake;         /* NULL: none */
    const needle_scope *scope; /* in the lake */
    needle_scope *own_scope;   /* made for a namespace that the operator names */
    needle__snapshot *hits;    /* NULL: none */
    needle_text key;           /* of `hits` */
    atomic_bool freezes_all;   /* not just the tables that were named */

    pthread_mutex_t lock; /* guards the rest; a table never changes or moves */
    needle__arena arena;
    needle__sql_table **tables;
    size_t table_count, table_capacity;
    needle_lake *frozen;
} needle__visible_tables;

/* `lake` and `index` may be NULL. The arguments must outlive `visible`. Release it also after a failure. */
needle_status needle__visible_tables_open(needle__visible_tables *visible, needle_lake *lake,
                                          needle_index *index, needle_text key,
                                          const needle_sql_options *opts, const needle__control *control,
                                          needle_error *err);
void needle__visible_tables_release(needle__visible_tables *visible); /* accepts {0} */

/* Appends text that two reaches share only if they are those of one scope on the same data. */
void needle__visible_tables_owner(const needle__visible_tables *visible, needle__buf *out);

/* Any thread may call the rest.
 *
 * Finds a table by its name, or else by that name in another case. *out is NULL alike if there is none and if
 * the scope does not allow it. */
needle_status needle__visible_tables_find(needle__visible_tables *visible, const char *name,
                                          const needle__sql_table **out, needle_error *err);

/* Gives an id to a table that is made up and not found, and keeps a copy of it. */
needle_status needle__visible_tables_add(needle__visible_tables *visible, needle__sql_table *table,
                                         const needle__sql_table **out, needle_error *err);

/* NULL if no table that was found has this id. */
const needle__sql_table *needle__visible_tables_table(needle__visible_tables *visible, uint64_t id);

/* Visits every visible table but those of information_schema. Each lives only during its visit. */
typedef needle_status (*needle__sql_visit_fn)(void *context, const needle__sql_table *table,
                                              needle_error *err);
needle_status needle__visible_tables_walk(const needle__visible_tables *visible, needle__sql_visit_fn visit,
                                          void *context, needle_error *err);

/* The lake as of the query's commit. `visible` owns it. */
needle_status needle__visible_tables_freeze(needle__visible_tables *visible, needle_lake **out,
                                            needle_error *err);

#endif
