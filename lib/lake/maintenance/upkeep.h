/* What the jobs of upkeep share: which tables they work on, and commits that only hide rows. */
#ifndef NEEDLE_LAKE_MAINTENANCE_UPKEEP_H
#define NEEDLE_LAKE_MAINTENANCE_UPKEEP_H

#include "lake/state/lake.h"

/* Checks the lake, clears *report if there is one, and makes the job start from the newest state. */
needle_status needle__upkeep_begin(needle_lake *lake, char **report, needle_error *err);

/* Ends a job whose report is `json`, which is released. */
needle_status needle__upkeep_end(needle_status st, needle__buf *json, char **report, needle_error *err);

/* Appends an item of a report's `problems`. */
void needle__upkeep_note_problem(needle__buf *problems, const char *table, const needle_error *problem);

/* Ends a report with its `problems`, and releases those. */
void needle__upkeep_close_report(needle__buf *json, needle__buf *problems);

#endif
