#include "expr/interval.h"

#include "base/memory.h"
#include "expr/term.h"

typedef struct {
    const needle__path *path;
    int64_t unit_ns;
} time_column;

/* The nanoseconds that a value of a term counts, or 0 if it is no time. */
static int64_t value_unit_ns(const needle__field *type, const time_column *column)
{
    switch (type->type) {
    case NEEDLE__TIMESTAMP:
        return type->scale == 9 ? 1 : 1000;
    case NEEDLE__DATE:
        return NEEDLE__DAY_MICROS * 1000;
    case NEEDLE__INT:
        return column->unit_ns;
    default:
        return 0;
    }
}

/* Whether a cast gives the same time. */
static bool keeps_time(const needle__field *from, const needle__field *to)
{
    if (from->type == NEEDLE__DATE)
        return to->type == NEEDLE__TIMESTAMP;
    if (from->type != to->type)
        return false;
    return from->type == NEEDLE__TIMESTAMP ? to->scale >= from->scale : from->type == NEEDLE__INT;
}

static bool is_column(const needle__term *term, const needle__path *path)
{
    while (term->kind == NEEDLE__TERM_APPLY && term->apply == needle__op_cast &&
           keeps_time(&term->args[0]->type, &term->type))
        term = term->args[0];
    for (size_t depth = path->depth; depth > 0; depth--) {
        if (term->kind != NEEDLE__TERM_COLUMN || term->column != path->steps[depth - 1] ||
            term->arg_count != (depth > 1))
            return false;
        term = depth > 1 ? term->args[0] : term;
    }
    return true;
}

/* `outcomes` are those of comparing `subject` with `constant`. */
static needle__time_interval narrow_by(const needle__term *subject, int outcomes,
                                       const needle__term *constant, const time_column *column,
                                       needle__time_interval interval)
{
    int64_t unit_ns = value_unit_ns(&constant->type, column);
    if (constant->kind != NEEDLE__TERM_CONSTANT || constant->is_null || unit_ns == 0 ||
        !is_column(subject, column->path))
        return interval;
    __int128 ns = constant->value.exact * unit_ns;
    int excluded = !(outcomes & NEEDLE__EQUAL);
    if (!(outcomes & NEEDLE__LESS))
        interval.low_ns = NEEDLE__MAX(interval.low_ns, ns + excluded);
    if (!(outcomes & NEEDLE__GREATER))
        interval.high_ns = NEEDLE__MIN(interval.high_ns, ns - excluded);
    return interval;
}

static int mirror(int outcomes)
{
    return (outcomes & NEEDLE__EQUAL) | (outcomes & NEEDLE__LESS ? NEEDLE__GREATER : 0) |
           (outcomes & NEEDLE__GREATER ? NEEDLE__LESS : 0);
}

static needle__time_interval span(needle__time_interval a, needle__time_interval b)
{
    return (needle__time_interval){NEEDLE__MIN(a.low_ns, b.low_ns), NEEDLE__MAX(a.high_ns, b.high_ns)};
}

static needle__time_interval narrow(const needle__term *term, const time_column *column,
                                    needle__time_interval interval)
{
    needle__term *const *args = term->args;
    needle__time_interval any = {interval.high_ns,
                                 interval.low_ns}; /* empty, so that any interval spans it */
    if (interval.low_ns > interval.high_ns)
        return interval;
    switch (term->kind) {
    case NEEDLE__TERM_AND:
        for (size_t i = 0; i < term->arg_count; i++)
            interval = narrow(args[i], column, interval);
        return interval;
    case NEEDLE__TERM_OR:
        for (size_t i = 0; i < term->arg_count; i++)
            any = span(any, narrow(args[i], column, interval));
        return any;
    case NEEDLE__TERM_IN:
        for (size_t i = 1; i < term->arg_count; i++)
            any = span(any, narrow_by(args[0], NEEDLE__EQUAL, args[i], column, interval));
        return any;
    default:
        if (term->kind != NEEDLE__TERM_APPLY || term->apply != needle__op_compare)
            return interval;
        interval = narrow_by(args[0], term->variant, args[1], column, interval);
        return narrow_by(args[1], mirror(term->variant), args[0], column, interval);
    }
}

needle__time_interval needle__expr_interval(const needle__expr *condition, const needle__path *column,
                                            int64_t unit_ns, needle__time_interval interval)
{
    return narrow(condition->root, &(time_column){column, unit_ns}, interval);
}
