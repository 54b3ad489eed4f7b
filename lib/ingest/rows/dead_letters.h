/* Dead letters: the events that a table could not take, kept in a managed table beside it.
 *
 * Its columns `packing_key` and `lookup_key` hold the event's own keys, so that erasure can mask its letters
 * as it masks any rows. They are two columns even where the source has one, and the table is not
 * tenant-scoped, so no confined scope reaches it. A key that could not be read is zero or empty. */
#ifndef NEEDLE_INGEST_ROWS_DEAD_LETTERS_H
#define NEEDLE_INGEST_ROWS_DEAD_LETTERS_H

#include "ingest/rows/json_rows.h"

/* The definition of a table's dead letters, made first if it is missing. NEEDLE_EEXISTS if another kind of
 * table has the name. The caller releases *out. */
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

/* Appends a letter to a batch of that table's `stored`; `parser`, the source's, reads the event's keys. A
 * failure leaves the batch as it was. Stage the batch as any other, and add its parts to the same commit. */
needle_status needle__dead_letters_add(needle__column *batch, needle__json_rows *parser,
                                       const needle__dead_letter *letter, needle_error *err);

#endif
