/* Column expressions: a small deterministic subset of DuckDB's SQL (docs/expressions.md), compiled against a
 * schema into a typed tree. A compiled expression never changes, so any number of threads may evaluate it.
 *
 * No value stops evaluation. Where DuckDB would raise an error for a row (an overflow, a bad cast, malformed
 * JSON), the row fails: its result is null, and needle__expr_check() tells the caller, who decides.
 *
 * A lenient expression, which a spec of format_version 1 declares, never fails. The one operation gives null,
 * and a cast to a timestamp without a zone ignores the text's offset. */
#ifndef NEEDLE_EXPR_EXPR_H
#define NEEDLE_EXPR_EXPR_H

#include "base/control.h"
#include "column/column.h"

enum { NEEDLE__EXPR_MAX_BYTES = 65536, NEEDLE__EXPR_MAX_DEPTH = 200 };

typedef struct needle__expr {
    const char *text;
    needle__field type;   /* of the result: nullable, named "", and one that a managed table can store */
    const size_t *inputs; /* the columns that it reads, as ascending positions in the schema */
    size_t input_count;
    const needle__field *schema;
    const struct needle__term *root;
    const struct needle__expr_mention *mentions; /* of columns in the text */
    size_t mention_count;
    bool lenient;
    bool fallible; /* some row could fail, by more than the length of its text */
} needle__expr;

/* *out lives in `arena` and borrows `schema`, a struct. With `as`, the result is cast to that type, which
 * must be of its kind: a number to a number, but text to a number only by a CAST in the text. NEEDLE_EINVAL
 * names the unknown column or function, or the types that do not fit; NEEDLE_ELIMIT the limit. */
needle_status needle__expr_compile(needle__arena *arena, const char *text, const needle__field *schema,
                                   const needle__field *as, const needle__expr **out, needle_error *err);

/* The same for an expression of a stored spec. */
needle_status needle__expr_load(needle__arena *arena, const char *text, const needle__field *schema,
                                const needle__field *as, bool lenient, const needle__expr **out,
                                needle_error *err);

/* The column's position in the schema, if the expression is nothing but one; otherwise -1. */
ptrdiff_t needle__expr_column(const needle__expr *expr);

/* Appends `rows` results to `out`, a column of the expression's type. columns[i] holds input i, with the type
 * that it has in the schema. Fails only for memory, or with NEEDLE_ELIMIT past 2 GiB of text. */
needle_status needle__expr_run(const needle__expr *expr, const needle__column *const *columns, size_t rows,
                               needle__column *out, needle_error *err);

/* The first row that failed. The caller zeroes it, and may set `excused`. */
typedef struct {
    const needle__column *excused; /* a row that has a value here does not count */
    bool found;
    size_t row;
    char why[256]; /* with the values, such as "25000 cannot be cast to decimal(6,2)" */
} needle__expr_failure;

/* The same, and notes the first row that fails, unless `failure` is NULL or has one already. */
needle_status needle__expr_check(const needle__expr *expr, const needle__column *const *columns, size_t rows,
                                 needle__column *out, needle__expr_failure *failure, needle_error *err);

/* The same over a batch that holds at least the inputs, in any order, paired with the schema by `match`. */
needle_status needle__expr_eval(const needle__expr *expr, const needle__column *batch, needle__match match,
                                needle__column *out, needle__expr_failure *failure, needle_error *err);

/* Warns that stored rows give null for the column `name`, if `failure` has found one. */
void needle__expr_warn(const needle__expr_failure *failure, const char *name, const needle__control *control);

/* Appends the expression's text, with each column that it reads called by its name in `schema`: a later form
 * of the schema that it was compiled against, paired by id. NEEDLE_EINVAL names a column that is gone. */
needle_status needle__expr_respell(const needle__expr *expr, const needle__field *schema, needle__buf *out,
                                   needle_error *err);

#endif
