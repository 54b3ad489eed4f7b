/* Decides whether Needle can read a Delta table exactly ("Table Features"), and how the table's columns are
 * found in its files ("Column Mapping"). */
#ifndef NEEDLE_SOURCE_DELTA_PROTOCOL_H
#define NEEDLE_SOURCE_DELTA_PROTOCOL_H

#include "source/delta/snapshot.h"

typedef enum { NEEDLE__DELTA_UNMAPPED, NEEDLE__DELTA_BY_NAME, NEEDLE__DELTA_BY_ID } needle__delta_mode;

/* NEEDLE_EUNSUPPORTED or NEEDLE_EVERSION names what the table demands. */
needle_status needle__delta_protocol_check(const needle__delta_snapshot *snapshot, needle__delta_mode *mode,
                                           needle_error *err);

#endif
