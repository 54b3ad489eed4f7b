/* Java's time zones before 1900, which are needed to read old timestamps that Spark wrote (see
 * logical/rebase.h).
 *
 * For those years, Java's legacy calendar has each zone at its modern standard offset, while Java's modern
 * calendar has the zone at the offset that held on the day. The difference is called the shift. All
 * offsets and shifts are in seconds. */
#ifndef NEEDLE_PARQUET_METADATA_JAVA_ZONE_H
#define NEEDLE_PARQUET_METADATA_JAVA_ZONE_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    const char *name; /* borrowed */
    bool known;
    int32_t standard_offset;
    const struct needle__java_zone_history *history; /* NULL for a fixed offset */
} needle__java_zone;

needle__java_zone needle__java_zone_find(const char *name);

/* Returns the seconds to add to an instant of the legacy calendar. */
int32_t needle__java_zone_shift(const needle__java_zone *zone, int64_t second);

#endif
