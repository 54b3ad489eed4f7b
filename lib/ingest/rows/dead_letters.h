/* A dead letter is an event that a table could not take. Dead letters are kept in a managed table of their
 * own, beside that source table.
 *
 * The columns `packing_key` and `lookup_key` hold the event's own keys, so that erasure can mask dead letters
 * as it masks any rows. They are two columns even where the source table uses one column for both keys. A key
 * that could not be read is zero or empty. The table is not tenant-scoped, so no confined scope reaches it.
 */
#ifndef NEEDLE_INGEST_ROWS_DEAD_LETTERS_H
#define NEEDLE_INGEST_ROWS_DEAD_LETTERS_H

#include "ingest/rows/json_rows.h"

/* Gives the definition of the dead-letter table of `source`, and first creates that table if it is missing.
 * NEEDLE_EEXISTS means that another kind of table has the name. The caller releases *out. */
needle_status needle__dead_letters_table(needle_lake *lake, const needle__table_def *source,
                                         needle__table_def **out, const needle__control *control,
                                         needle_error *err);

typedef struct {
    const char *source; /* such as a topic */
    int32_t partition;
    int64_t offset;
    int64_t arrived_ms;
    const char *reason;
    needle__bytes event;
} needle__dead_letter;

/* Appends a dead letter to a batch of the dead-letter table's stored columns. `parser` is the source table's,
 * and reads the event's keys. A failure leaves the batch as it was. Stage the batch like any other, and add
 * its parts to the same commit as the good rows. */
needle_status needle__dead_letters_add(needle__column *batch, needle__json_rows *parser,
                                       const needle__dead_letter *letter, needle_error *err);

#endif
