/* Follows table columns up through a query plan from stand_in.h. DuckDB does not promise the plan's form, so
 * anything unrecognised counts as unknown. That can cost speed or a narrower result type, but never a row. */
#ifndef NEEDLE_SQL_WORKER_PLAN_H
#define NEEDLE_SQL_WORKER_PLAN_H

#include "sql/worker/stand_in.h"

/* One column of an operator's output. */
typedef struct {
    const needle__field *type; /* the table column whose values it holds; NULL: none */
    bool is_constant;          /* it suits any type */
    /* Within a chain: the table column that it is, row for row; or, with `among`, the one that it tests. */
    const needle__field *column;
    const json_t *among; /* the values of a long IN list */
    /* In an output that `is_listed`: every value that the column can hold, besides null. NULL if unknown. */
    const json_t **values;
    size_t value_count;
} needle__plan_column;

/* A chain leads up from one scan through filters and projections alone, so each of its filters may prune that
 * scan. */
typedef struct needle__plan_scan {
    const needle__duck_table *table;
    int64_t reference;
    needle__duck_rows rows;
    bool has_join_keys; /* its keys were read from the other side of a join */
    needle__buf filter; /* SQL that is true of every row that leaves the chain; empty if nothing is known */
    struct needle__plan_scan *next;
} needle__plan_scan;

typedef struct {
    needle__plan_column *items; /* NULL: not even their number is known */
    size_t count;
    needle__plan_scan *chain; /* NULL: the operator is in none */
    bool is_listed; /* its rows come from VALUES or unnest() of constants, through projections alone */
} needle__plan_output;

/* A join that ignores each row of `pruned` whose `key` equals no `value` of the rows of `other`. */
typedef struct {
    needle__plan_output pruned, other;
    const json_t *key, *value; /* expressions */
} needle__plan_match;

/* {0} is empty. */
typedef struct needle__plan_walk {
    needle__arena arena;
    /* Called for each condition of a filter in a chain; may be NULL. */
    void (*on_condition)(const json_t *condition, const needle__plan_output *input);
    /* Called for each match whose `pruned` side is a chain; may be NULL. */
    void (*on_match)(struct needle__plan_walk *walk, const needle__plan_match *match);
    duck_connection *connection; /* for the use of on_match */
    needle__plan_scan *scans;
    struct needle__plan_cte *ctes;
} needle__plan_walk;

needle__plan_output needle__plan_follow(needle__plan_walk *walk, const json_t *plan);

/* The column that an expression merely refers to; otherwise NULL. */
const needle__plan_column *needle__plan_referred(const json_t *expression, const needle__plan_output *input);

/* An expression's operands, from 0 on; NULL after the last. */
const json_t *needle__plan_operand(const json_t *expression, size_t place);

/* The name of the function that an expression calls; otherwise NULL. */
const char *needle__plan_function_name(const json_t *expression);

/* Whether a type is an integer of up to 64 bits. */
bool needle__plan_is_integer(const json_t *type);

/* Whether a member of the node is this text. */
bool needle__plan_says(const json_t *node, const char *member, const char *text);

#endif
