/* Tells which part a failed read should be blamed on, and adds advice for the user. Every error about an
 * object names that object, so the part is found in the error's message. */
#ifndef NEEDLE_LAKE_READ_DAMAGE_H
#define NEEDLE_LAKE_READ_DAMAGE_H

#include "lake/state/lake.h"

enum { NEEDLE__PART_NAME_SIZE = 64 };

/* A format for the command that salvages a part. Its argument is the part's name. */
#define NEEDLE__SALVAGE_COMMAND "'needle salvage --part %s'"

/* Whether the error's message names this part. */
bool needle__damage_names(const needle_error *problem, const needle__part *part);

/* Replaces the advice at the end of a message, which is meant for an attached table, by advice for a part. */
void needle__damage_advise(needle_error *problem, const char *part_name);

/* Does the same for a query's failure, if the failure names a part. That part may have been removed since. */
void needle__damage_advise_reader(needle_error *failure);

/* If a failed read names a live part, this adds advice, and records the damage for the receipts of erasures
 * that wait for the part. */
void needle__damage_note(needle_lake *lake, needle_error *problem, const needle__control *control);

/* Sets *live if the newest state has the part. Otherwise a failed read only means that garbage collection has
 * deleted the part. */
needle_status needle__damage_check_live(needle_lake *lake, const needle__part *part, bool *live,
                                        const needle__control *control, needle_error *err);

/* Whether a failure to read may be the fault of one part, so that a job can go on with the others. */
bool needle__damage_blames_part(needle_status st);

/* Whether the status may blame a part or is an I/O error. An I/O error is a part's fault only if its message
 * names the part. */
bool needle__damage_is_possible(needle_status st);

#endif
