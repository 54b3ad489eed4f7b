/* Getting DuckDB's plan of a statement, as JSON.
 *
 * The C API of DuckDB 1.5 shows a table function no conditions, and no version says which table column a
 * result column is. json_serialize_plan() tells both, but takes neither parameters nor our table function. So
 * it is given the statement with literals for its parameters, and each table is bound to a stand-in: a call
 * of the built-in repeat_row() with the table's columns. DuckDB assumes nothing about the values of those,
 * and the number of rows asked for says which table and reference it stands for. */
#ifndef NEEDLE_SQL_WORKER_STAND_IN_H
#define NEEDLE_SQL_WORKER_STAND_IN_H

#include <jansson.h>

#include "sql/params.h"
#include "sql/worker/library.h"
#include "sql/worker/tables.h"
#include "sql/worker/tokens.h"

typedef struct {
    const char *sql;
    const needle__sql_param *params;
    size_t param_count;
} needle__duck_statement;

/* The parameter that a token means; NULL if none was given. `highest` is the highest position so far, which a
 * bare ? follows. */
const needle__sql_param *needle__duck_param(const needle__duck_statement *statement, needle__token token,
                                            size_t *highest);

/* Appends the query that stands in for a reference, which may be NEEDLE__DUCK_LOOKUP. */
void needle__duck_stand_in(const needle__duck_table *table, int64_t reference, needle__buf *out);

/* The table that a LOGICAL_GET of a plan stands in for; NULL if it is something else. */
const needle__duck_table *needle__duck_stood_for(const json_t *get, int64_t *reference);

/* The root operator, in which every number is a string; the caller releases it. NULL if there is no plan to
 * be had, which is no error. Also gives the number of references in the statement. */
json_t *needle__duck_plan(duck_connection *connection, const needle__duck_statement *statement,
                          bool optimized, size_t *reference_count);

#endif
