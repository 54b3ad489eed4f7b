#include "catalog/upkeep_totals.h"

#include "base/memory.h"
#include "base/system.h"
#include "catalog/transaction.h"

enum { RECENT_COMMITS = 10000 };

static needle_status read_totals(void *context, const needle__db_value *row, needle_error *err)
{
    (void)err;
    *(needle__upkeep_totals *)context =
        (needle__upkeep_totals){(uint64_t)row[0].number, (uint64_t)row[1].number, (uint64_t)row[2].number,
                                row[3].number,           (uint64_t)row[4].number, (uint64_t)row[5].number};
    return NEEDLE_OK;
}

needle_status needle__upkeep_totals_read(needle__records r, needle__upkeep_totals *out, needle_error *err)
{
#define RECENT_BYTES                                                                                    \
    "(SELECT CAST(sum(a.bytes) AS BIGINT) FROM needle_changes a JOIN needle_commits c ON c.seq = a.seq" \
    " WHERE a.op = 'add' AND a.seq > (SELECT head FROM needle_lake) - $1"
    needle__statement statement = {"SELECT (SELECT count(*) FROM needle_garbage), (SELECT CAST(sum(bytes) AS "
                                   "BIGINT) FROM needle_garbage),"
                                   " (SELECT count(*) FROM needle_erasures WHERE destroyed_ms = 0), (SELECT "
                                   "min(hidden_ms) FROM needle_erasures WHERE destroyed_ms = 0),"
                                   " " RECENT_BYTES "), " RECENT_BYTES " AND c.kind IN ('compact', 'view'))",
                                   NEEDLE__DB_VALUES(NEEDLE__SQL_INT(RECENT_COMMITS)), read_totals, out};
    return needle__transaction_run_statement(r.catalog, NEEDLE__ONE_STATEMENT, &statement, NULL, r.control,
                                             err);
}
