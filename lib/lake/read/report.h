/* Writes the JSON members that several of a lake's reports share. */
#ifndef NEEDLE_LAKE_READ_REPORT_H
#define NEEDLE_LAKE_READ_REPORT_H

#include "lake/state/lake.h"

/* Writes a member whose value is a time in ISO 8601. */
void needle__lake_report_instant(needle__buf *json, const char *name, int64_t ms);

/* Writes a part's `id`, `path`, `rows`, `bytes`, `level` and `partition`. The partition is given as its start
 * time, or as null for rows without a time and in an unpartitioned table. `table` may be NULL. */
void needle__lake_report_part(needle__buf *json, const needle_lake *lake, const needle__table_def *table,
                              const needle__part *part);

/* Writes the members `head` and `cursors`. */
needle_status needle__lake_report_cursors(needle__buf *json, needle_lake *lake,
                                          const needle__control *control, needle_error *err);

/* Clears *report, which may be NULL, and checks that there is a lake. */
needle_status needle__lake_report_begin(const needle_lake *lake, char **report, needle_error *err);

/* Closes the JSON object, hands it over as *report if `st` is NEEDLE_OK, and releases the buffer. */
needle_status needle__lake_report_end(needle__buf *json, needle_status st, char **report, needle_error *err);

#endif
