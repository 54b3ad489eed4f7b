/* Expires old rows. A part is dropped, without being opened, once its newest row is older than the table's
 * retention period. If a namespace has a shorter period, its rows are masked in each part whose newest row is
 * older than that period. So a row outlives its period by up to the length of one partition, and a row with
 * no time never expires. */
#ifndef NEEDLE_LAKE_MAINTENANCE_RETENTION_H
#define NEEDLE_LAKE_MAINTENANCE_RETENTION_H

#include "lake/maintenance/table_set.h"
#include "lake/maintenance/upkeep.h"

typedef struct {
    uint64_t parts, masked, rows;
    /* If this is set, a dry run calls it for each part that would be dropped. */
    needle_status (*would_drop)(void *context, const needle__part *part, needle_error *err);
    void *context;
} needle__expired;

/* Expires rows in these tables, and adds the totals to *out. With `dry`, it only counts. */
needle_status needle__retention_apply(needle_lake *lake, const needle__table_set *tables, bool dry,
                                      needle__expired *out, const needle__control *control,
                                      needle_error *err);

/* Appends the members of needle_lake_expire()'s report. */
void needle__retention_report(const needle__expired *expired, needle__buf *out);

#endif
