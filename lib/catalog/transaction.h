/* Runs transactions on a catalog's connections, and retries them after transient faults such as a lost
 * connection. */
#ifndef NEEDLE_CATALOG_TRANSACTION_H
#define NEEDLE_CATALOG_TRANSACTION_H

#include "catalog/db.h"
#include "catalog/fwd.h"

typedef enum {
    NEEDLE__ONE_STATEMENT,   /* needs no BEGIN; a statement that writes must be harmless to repeat */
    NEEDLE__READING,         /* sees one state throughout */
    NEEDLE__WRITING_UNFENCED /* does not check who owns the store; most writes go through fence.h instead */
} needle__transaction_kind;

/* The body of a transaction. It may be called several times, even after an attempt whose COMMIT took effect
 * but whose reply was lost. */
typedef needle_status (*needle__transaction_fn)(void *context, needle__db *db, needle_error *err);

/* Runs `body`, and commits if it succeeds. Returns NEEDLE_EUNAVAILABLE once transient faults have lasted for
 * 30 seconds. */
needle_status needle__transaction_run(needle__catalog *catalog, needle__transaction_kind kind,
                                      needle__transaction_fn body, void *context,
                                      const needle__control *control, needle_error *err);

/* Runs a transaction of one statement. Unless `rows` is NULL, *rows counts the rows returned or changed. */
needle_status needle__transaction_run_statement(needle__catalog *catalog, needle__transaction_kind kind,
                                                const needle__statement *statement, uint64_t *rows,
                                                const needle__control *control, needle_error *err);

/* A body returns this to undo the transaction and still report success. */
#define NEEDLE__ROLL_BACK ((needle_status)30)

/* A transaction body that runs one statement. Its context is a needle__single_statement. */
typedef struct {
    const needle__statement *statement;
    uint64_t rows;
} needle__single_statement;
needle_status needle__transaction_single_body(void *context, needle__db *db, needle_error *err);

#endif
