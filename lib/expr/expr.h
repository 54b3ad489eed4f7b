/* The expressions of computed columns: a small deterministic subset of DuckDB's SQL (docs/expressions.md).
 * An expression is compiled against a schema into a typed tree (compile.c) and then evaluated (eval.c). A
 * compiled expression never changes, so any number of threads may evaluate it.
 *
 * No value stops evaluation. Where DuckDB would raise an error for a row, as for an overflow, a bad cast
 * or malformed JSON, the row fails. Its result is null, and needle__expr_check() tells the caller, who
 * decides what to do.
 *
 * A table spec of format_version 1 declares lenient expressions, whose rows never fail. Only the operation
 * at fault gives null, and a cast to a timestamp without a zone ignores the text's offset. */
#ifndef NEEDLE_EXPR_EXPR_H
#define NEEDLE_EXPR_EXPR_H

#include "base/control.h"
#include "column/column.h"

enum { NEEDLE__EXPR_MAX_BYTES = 65536, NEEDLE__EXPR_MAX_DEPTH = 200 };

typedef struct needle__expr {
    const char *text;
    /* The result's type. It is nullable, is named "", and can be stored by a managed table. */
    needle__field type;
    const size_t *inputs; /* the columns that it reads, as ascending positions in the schema */
    size_t input_count;
    const needle__field *schema;
    const struct needle__term *root;
    const struct needle__expr_mention *mentions; /* of columns in the text */
    size_t mention_count;
    bool lenient;
    bool fallible; /* a row could fail for another reason than the length of its text */
} needle__expr;

/* Compiles `text`. *out lives in `arena` and borrows `schema`, which is a struct. If `as` is not NULL, the
 * result is cast to that type, which must be of the result's kind: a number may become another number, but
 * text becomes a number only by a CAST in the expression. NEEDLE_EINVAL names the unknown column or
 * function, or the types that do not fit. NEEDLE_ELIMIT names the limit that was passed. */
needle_status needle__expr_compile(needle__arena *arena, const char *text, const needle__field *schema,
                                   const needle__field *as, const needle__expr **out, needle_error *err);

/* Like needle__expr_compile(), for an expression of a stored table spec, which may be lenient. */
needle_status needle__expr_load(needle__arena *arena, const char *text, const needle__field *schema,
                                const needle__field *as, bool lenient, const needle__expr **out,
                                needle_error *err);

/* If the expression is nothing but a column, returns that column's position in the schema. Otherwise
 * returns -1. */
ptrdiff_t needle__expr_column(const needle__expr *expr);

/* The first row that failed. The caller zeroes it, and may set `excused`. */
typedef struct {
    const needle__column *excused; /* a row that is not null in this column never counts as failed */
    bool found;
    size_t row;
    char why[256]; /* with the values, such as "25000 cannot be cast to decimal(6,2)" */
} needle__expr_failure;

/* Appends `rows` results to `out`, a column of the expression's type. columns[i] holds input i, with the type
 * that the input has in the schema. It records the first row that fails, unless `failure` is NULL or has
 * found a row already. The status is an error only when out of memory, or NEEDLE_ELIMIT past 2 GiB of text.
 */
needle_status needle__expr_check(const needle__expr *expr, const needle__column *const *columns, size_t rows,
                                 needle__column *out, needle__expr_failure *failure, needle_error *err);

/* Like needle__expr_check(), over a batch that holds at least the inputs, in any order. Its columns are
 * paired with the schema by `match`. */
needle_status needle__expr_eval(const needle__expr *expr, const needle__column *batch, needle__match match,
                                needle__column *out, needle__expr_failure *failure, needle_error *err);

/* If `failure` has found a row, logs a warning that stored rows give null for the column `name`. */
void needle__expr_warn(const needle__expr_failure *failure, const char *name, const needle__control *control);

/* Appends the expression's text, with each column that it reads called by its name in `schema`. That is a
 * later version of the schema that the expression was compiled against, and columns pair by id.
 * NEEDLE_EINVAL names a column that is gone. */
needle_status needle__expr_respell(const needle__expr *expr, const needle__field *schema, needle__buf *out,
                                   needle_error *err);

#endif
