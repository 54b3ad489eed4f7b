#include "query/failure.h"

/* What a caller who may see no path is told of a failure that could name one; NULL for the others. */
static const char *discreet_message(needle_status st)
{
    switch (st) {
    case NEEDLE_EINVAL:
    case NEEDLE_EFORBIDDEN:
    case NEEDLE_ECANCELLED:
        return NULL;
    case NEEDLE_ESTALE:
        return "a data file has changed since it was indexed";
    case NEEDLE_ETIMEOUT:
        return "the time limit ran out";
    default:
        return "the data could not be read";
    }
}

needle_status needle__query_leave(needle_query *q, needle_status st, needle_error *err)
{
    q->failure.status = st;
    if (st == NEEDLE_OK)
        return st;
    const needle__table *table = q->provider.table;
    if (st == NEEDLE_ESTOREACCESS && table && table->access_advice) {
        needle_error denial = q->failure;
        needle__error_set(&q->failure, st, "%s; %s", denial.message, table->access_advice);
    }
    if (q->provider.advise)
        q->provider.advise(&q->failure);
    /* Once decoding has begun even a bad value is reported with its file. */
    const char *discreet = discreet_message(st == NEEDLE_EINVAL && q->started ? NEEDLE_ECORRUPT : st);
    if (discreet && !q->failed_plainly && needle__query_has(q, NEEDLE_QUERY_HIDE_PATHS)) {
        needle__control_log(&q->control, NEEDLE_LOG_WARNING, "%s", q->failure.message);
        needle__error_set(&q->failure, st, "%s", discreet);
    }
    return needle__query_enter(q, err);
}

needle_status needle__query_enter(needle_query *q, needle_error *err)
{
    if (!q)
        return needle__fail(err, NEEDLE_EINVAL, "the query is NULL");
    if (q->failure.status != NEEDLE_OK && err)
        *err = q->failure;
    return q->failure.status;
}
