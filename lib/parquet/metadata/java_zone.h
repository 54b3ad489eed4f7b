/* Java's time zones before 1900, where its legacy calendar has each at its modern standard offset, and its
 * modern calendar at the offset of the day. The difference is the shift. All are in seconds. */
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

/* What to add to an instant of the legacy calendar. */
int32_t needle__java_zone_shift(const needle__java_zone *zone, int64_t second);

#endif
