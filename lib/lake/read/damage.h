/* Telling which part is damaged, and what to do about it. Every error about an object names that object, so
 * the message of a failed read tells the part. */
#ifndef NEEDLE_LAKE_READ_DAMAGE_H
#define NEEDLE_LAKE_READ_DAMAGE_H

#include "lake/state/lake.h"

enum { NEEDLE__PART_NAME_SIZE = 64 };

/* The command that mends the part whose name is the argument of a format. */
#define NEEDLE__SALVAGE_COMMAND "'needle salvage --part %s'"

bool needle__damage_names(const needle_error *problem, const needle__part *part);

/* Replaces the advice at the end of a message, which is meant for an index, by that for a part. */
void needle__damage_advise(needle_error *problem, const char *part_name);

/* The same for a query's failure, if it is one of a part. That part may not be live any more. */
void needle__damage_advise_reader(needle_error *failure);

/* If a failed read names a live part, advises on it, and records the damage for the receipts that wait. */
void needle__damage_note(needle_lake *lake, needle_error *problem, const needle__control *control);

/* Whether the newest state has the part. If not, a failed read only means that it has been collected. */
needle_status needle__damage_check_live(needle_lake *lake, const needle__part *part, bool *live,
                                        const needle__control *control, needle_error *err);

/* Whether a failure to read may be the fault of one part, so that a job can go on with the others. */
bool needle__damage_blames_part(needle_status st);

/* The same, or an I/O error, which is a part's fault only if it names the part. */
bool needle__damage_is_possible(needle_status st);

#endif
