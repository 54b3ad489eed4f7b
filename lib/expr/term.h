/* The typed tree of an expression, whose nodes are called terms, and the operations on single values that
 * the terms apply. */
#ifndef NEEDLE_EXPR_TERM_H
#define NEEDLE_EXPR_TERM_H

#include "expr/expr.h"

enum { NEEDLE__EXPR_DIGITS = 38 }; /* of a decimal */

#define NEEDLE__DAY_MICROS INT64_C(86400000000)

typedef union {
    /* A bool, an integer, the digits of a decimal, the days of a date, the microseconds of a timestamp or the
     * nanoseconds of one in that unit, or the length of a list. */
    __int128 exact;
    double real;         /* a float32 too */
    needle__bytes bytes; /* text, JSON, binary or a UUID */
} needle__value;

/* Memory for the text that operations make. {0} has no room for any text. */
typedef struct {
    needle__arena arena;
    needle__buf spelling; /* where one value is put together */
    needle__buf unescaped;
    size_t room; /* bytes that the arena may still give */
    bool full;   /* an operation needed more than `room` */
    bool no_memory;
    bool loose_json; /* JSON was met that DuckDB accepts and RFC 8259 does not */
    bool gave_null;  /* the operation that returned false has not failed */
    bool lenient;    /* as the expression is */
} needle__scratch;

uint8_t *needle__scratch_take(needle__scratch *scratch, size_t size);
bool needle__scratch_keep(needle__scratch *scratch, needle__value *out); /* moves `spelling` to the arena */
void needle__scratch_release(needle__scratch *scratch);

typedef struct needle__term needle__term;

/* An operation replaces args[0] with its result. No argument is null. Returning false fails the row,
 * unless the false comes from needle__give_null(). */
typedef bool needle__operation(const needle__term *node, needle__value *args, needle__scratch *scratch);

static inline bool needle__give_null(needle__scratch *scratch)
{
    scratch->gave_null = true;
    return false;
}

typedef enum {
    NEEDLE__TERM_CONSTANT,
    NEEDLE__TERM_COLUMN,
    NEEDLE__TERM_APPLY, /* null if any of its one to three arguments is */
    NEEDLE__TERM_IS_NULL,
    NEEDLE__TERM_AND,
    NEEDLE__TERM_OR,
    NEEDLE__TERM_IN,
    NEEDLE__TERM_LIST_CONTAINS, /* a list column, and a value of the type to which its items are cast */
    NEEDLE__TERM_CASE,          /* pairs of condition and result, then the result of ELSE */
    NEEDLE__TERM_COALESCE,
    NEEDLE__TERM_CONCAT,
    NEEDLE__TERM_TRY /* null where its argument fails */
} needle__term_kind;

/* The outcomes of a comparison for which it is true. */
enum { NEEDLE__LESS = 1, NEEDLE__EQUAL = 2, NEEDLE__GREATER = 4 };

typedef struct {
    needle__bytes name; /* of a member; `next` is NULL if the step finds none */
    int64_t index;      /* of an item, from the end if negative */
    bool has_index;
} needle__json_step;

struct needle__term {
    needle__term_kind kind;
    needle__field type;
    needle__term **args;
    size_t arg_count;
    size_t depth;  /* of the tree from here */
    size_t weight; /* nodes that it evaluates; one that is shared counts each time */
    size_t slots;  /* vectors that it needs at once */

    needle__value value; /* of a constant */
    bool is_null;
    bool is_literal; /* written in the text, so that it may take the type of the other operand */

    size_t column; /* position in the schema; with an argument, in that struct */
    size_t input;  /* position among the expression's inputs */
    int variant;   /* for `apply`: an operator, the outcomes of a comparison, or a unit of time */
    needle__operation *apply;
    bool tried; /* a TRY_CAST, which gives null where it would fail */
    const needle__json_step *steps;
    size_t step_count;
};

/* A place in the expression's text that names a column. */
typedef struct needle__expr_mention {
    size_t start, end; /* in the text */
    bool exact;        /* it is the column's name, in the same case */
    needle__term *node;
} needle__mention;

/* Gives the type that a column's values have in an expression, which differs where the language lacks the
 * column's own. */
needle__field needle__operand_type(const needle__field *column);

/* arithmetic.c */
__int128 needle__ten_to(int32_t power); /* 0 to 38 */
bool needle__exact_fits(__int128 value, const needle__field *type);
__int128 needle__divide_rounding(__int128 value, __int128 divisor); /* a half goes away from zero */
int needle__value_order(const needle__field *type, const needle__value *a, const needle__value *b);
needle__operation needle__op_exact, needle__op_real, needle__op_negate, needle__op_not, needle__op_compare;

/* cast.c: every cast. */
bool needle__castable(const needle__field *from, const needle__field *to);
bool needle__value_cast(const needle__field *from, const needle__field *to, needle__value *value,
                        needle__scratch *scratch);
needle__operation needle__op_cast;

/* from_text.c and to_text.c: casts from and to text. Spelling appends. */
bool needle__value_read(const needle__field *to, needle__value *value, needle__scratch *scratch);
void needle__value_spell(const needle__field *from, const needle__value *value, needle__buf *out);

/* strings.c */
needle__operation needle__op_lower, needle__op_upper, needle__op_length, needle__op_substr, needle__op_join,
    needle__op_same;

/* like.c. The variant of LIKE is its escape character, or NEEDLE__NO_ESCAPE. */
enum { NEEDLE__NO_ESCAPE = 256 };
needle__operation needle__op_like, needle__op_starts_with, needle__op_ends_with, needle__op_contains;

/* times.c. needle__time_unit() returns -1 for an unknown name. */
int needle__time_unit(needle__bytes name);
int64_t needle__micros_days(__int128 micros, int64_t *rest);
bool needle__time_read(const needle__field *to, needle__value *value, bool lenient);
void needle__time_spell(const needle__field *from, __int128 value, needle__buf *out);
needle__operation needle__op_date_trunc;

/* json.c. needle__json_scalar() gives a JSON scalar the type that holds it, which is utf8 for a string. It
 * returns false for null, an array or an object. */
bool needle__json_check(needle__bytes text, needle__scratch *scratch);
bool needle__json_is_strict(needle__bytes text, needle__scratch *scratch);
bool needle__json_scalar(needle__value *value, needle__field *type, needle__scratch *scratch);
void needle__json_spell(const needle__field *from, const needle__value *value, needle__scratch *scratch);
needle__operation needle__op_json_extract;

/* failure.c. The arguments are NULL where the row failed for the length of its text. */
bool needle__term_fallible(const needle__term *node);
void needle__failure_describe(const needle__term *node, const needle__value *args, needle__expr_failure *out);

/* json_path.c: fills the steps of `node`. */
needle_status needle__json_path(needle__arena *arena, const needle__term *path, needle__term *node,
                                needle_error *err);

#endif
