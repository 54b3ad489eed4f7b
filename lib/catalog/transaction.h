/* Running SQL on a catalog: its pool of connections, and transactions that are tried again when they can be.
 */
#ifndef NEEDLE_CATALOG_TRANSACTION_H
#define NEEDLE_CATALOG_TRANSACTION_H

#include "catalog/db.h"
#include "catalog/fwd.h"

typedef enum {
    NEEDLE__ONE_STATEMENT,   /* needs no BEGIN; if it writes, it must be harmless to repeat */
    NEEDLE__READING,         /* sees one state throughout */
    NEEDLE__WRITING_UNFENCED /* does not check who owns the store; most writes go through fence.h instead */
} needle__transaction_kind;

/* It may be run several times, also after a run whose COMMIT took effect but whose reply was lost. */
typedef needle_status (*needle__transaction_fn)(void *context, needle__db *db, needle_error *err);

/* Commits if `body` succeeds. NEEDLE_EUNAVAILABLE once passing faults have lasted too long. */
needle_status needle__transaction_run(needle__catalog *catalog, needle__transaction_kind kind,
                                      needle__transaction_fn body, void *context,
                                      const needle__control *control, needle_error *err);

/* A transaction of one statement. `rows`, which may be NULL, counts those that it returned or changed. */
needle_status needle__transaction_run_statement(needle__catalog *catalog, needle__transaction_kind kind,
                                                const needle__statement *statement, uint64_t *rows,
                                                const needle__control *control, needle_error *err);

/* From a body: undo the transaction, and succeed. */
#define NEEDLE__ROLL_BACK ((needle_status)30)

/* A transaction body that runs one statement. Its context is a needle__single_statement. */
typedef struct {
    const needle__statement *statement;
    uint64_t rows;
} needle__single_statement;
needle_status needle__transaction_single_body(void *context, needle__db *db, needle_error *err);

#endif
