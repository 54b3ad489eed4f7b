/* Decoding the next units together. The columns of one file may be too few or too uneven to keep the idle
 * cores busy, but a key's files are independent too. So the small units that are sure to be returned are
 * decoded as one set of tasks (read_tasks.h), each into a batch of its own, from which its turn only copies
 * the rows.
 *
 * Looking ahead never fails. After any fault it is given up, and the unit meets that fault in its own turn.
 */
#ifndef NEEDLE_QUERY_LOOKAHEAD_H
#define NEEDLE_QUERY_LOOKAHEAD_H

#include "query/query_internal.h"

/* Where the bytes of a unit are to be had now. */
typedef enum { NEEDLE__BYTES_NOT_NOW, NEEDLE__BYTES_IN_FILE, NEEDLE__BYTES_IN_WAVE } needle__bytes_place;
typedef needle__bytes_place (*needle__place_fn)(needle_query *q, const needle__unit *unit);

/* Decodes the query's next unit and some after it, if that was not done yet, and idle cores make it pay. */
void needle__lookahead_begin(needle_query *q, needle__place_fn place_of);

/* If the rows of a slice were decoded ahead, sets *found and appends them to a batch of the shape's `output`
 * or `work`. */
needle_status needle__lookahead_take(needle_query *q, const needle__unit *slice, needle__column *batch,
                                     bool *found, needle_error *err);

/* Puts the dictionaries that the wave has fetched whole in the block cache. A fault in one is left for the
 * rows that need it to report. */
void needle__lookahead_dictionaries(needle_query *q);

void needle__lookahead_close(needle_query *q); /* accepts a query that has not looked ahead */

#endif
