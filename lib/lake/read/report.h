/* Pieces of JSON that several of a lake's reports share. */
#ifndef NEEDLE_LAKE_READ_REPORT_H
#define NEEDLE_LAKE_READ_REPORT_H

#include "lake/state/lake.h"

/* A member that is a time in ISO 8601. */
void needle__lake_report_instant(needle__buf *json, const char *name, int64_t ms);

/* The members `id`, `path`, `rows`, `bytes`, `level` and `partition`. That is the time at which it starts, or
 * null for rows without a time and where the table, which may be NULL, has only one. */
void needle__lake_report_part(needle__buf *json, const needle_lake *lake, const needle__table_def *table,
                              const needle__part *part);

/* The members `head` and `cursors`. */
needle_status needle__lake_report_cursors(needle__buf *json, needle_lake *lake,
                                          const needle__control *control, needle_error *err);

/* Clears *report, which may be NULL, and checks that there is a lake. */
needle_status needle__lake_report_begin(const needle_lake *lake, char **report, needle_error *err);

/* Closes the object and hands it over if all is well, and releases the buffer. */
needle_status needle__lake_report_end(needle__buf *json, needle_status st, char **report, needle_error *err);

#endif
