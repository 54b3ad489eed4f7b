/* Folds sorted rows into one row for each key. A folded row has the key columns and a column `events`,
 * which holds the other columns of all the key's rows, as a list of structs or as a JSON array of objects. */
#ifndef NEEDLE_PREPARE_EVENTS_H
#define NEEDLE_PREPARE_EVENTS_H

#include "base/control.h"
#include "parquet/write/layout.h"
#include "sort/order.h"

typedef struct needle__events needle__events;

/* Everything that the options point to must outlive the needle__events. */
typedef struct {
    const needle__field *schema;
    needle__row_order key; /* top-level columns */
    needle__events_form form;
    size_t memory_bytes; /* the writer's budget; a larger row draws a warning */
    const needle__control *control;
    needle_status (*emit)(void *context, const needle__column *batch, needle_error *err);
    void *context;
} needle__events_options;

needle_status needle__events_open(const needle__events_options *opts, needle__events **out,
                                  needle_error *err);

/* These return the schema of the folded rows, and the paths of their key columns. */
const needle__field *needle__events_schema(const needle__events *events);
const needle__path *needle__events_key(const needle__events *events);

needle_status needle__events_add(needle__events *events, const needle__column *batch, needle_error *err);
needle_status needle__events_finish(needle__events *events, needle_error *err);
void needle__events_close(needle__events *events);

#endif
