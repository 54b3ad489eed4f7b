/* The first and last steps that all jobs of upkeep share, and the list of problems in their reports. */
#ifndef NEEDLE_LAKE_MAINTENANCE_UPKEEP_H
#define NEEDLE_LAKE_MAINTENANCE_UPKEEP_H

#include "lake/state/lake.h"

/* Checks that `lake` is not NULL, clears *report unless `report` is NULL, and makes the job start from the
 * newest state. */
needle_status needle__upkeep_begin(needle_lake *lake, char **report, needle_error *err);

/* Hands `json` over as *report if `st` is NEEDLE_OK, and releases the buffer. */
needle_status needle__upkeep_end(needle_status st, needle__buf *json, char **report, needle_error *err);

/* Appends an item of a report's `problems`. */
void needle__upkeep_note_problem(needle__buf *problems, const char *table, const needle_error *problem);

/* Ends a report with its list `problems`, and releases that buffer. */
void needle__upkeep_close_report(needle__buf *json, needle__buf *problems);

#endif
