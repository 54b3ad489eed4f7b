/* Retention. A part expires once its newest row is older than the table's period, by metadata alone. A
 * namespace with a shorter period has its rows masked in each part whose newest row is older than that. So a
 * row outlives its period by up to one partition, and a row with no time never expires. */
#ifndef NEEDLE_LAKE_MAINTENANCE_RETENTION_H
#define NEEDLE_LAKE_MAINTENANCE_RETENTION_H

#include "lake/maintenance/table_set.h"
#include "lake/maintenance/upkeep.h"

typedef struct {
    uint64_t parts, masked, rows;
    /* If set, a dry run calls it for each part that it would drop. */
    needle_status (*would_drop)(void *context, const needle__part *part, needle_error *err);
    void *context;
} needle__expired;

/* Adds to *out. With `dry`, only counts. */
needle_status needle__retention_apply(needle_lake *lake, const needle__table_set *tables, bool dry,
                                      needle__expired *out, const needle__control *control,
                                      needle_error *err);

/* Appends the members of needle_lake_expire(). */
void needle__retention_report(const needle__expired *expired, needle__buf *out);

#endif
