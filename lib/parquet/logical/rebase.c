#include "parquet/logical/rebase.h"

#include "base/date.h"
#include "column/scalar.h"

enum {
    FIRST_GREGORIAN_DAY = -141427, /* 1582-10-15 */
    JULIAN_EPOCH_DAY = 719470,     /* 1970-01-01, counted from the Julian 0000-03-01 */
    JULIAN_CYCLE_DAYS = 4 * 365 + 1
};

#define YEAR_1900 INT64_C(-2208988800) /* in seconds since 1970 */

/* Years begin in March here, so a February 29 that only the Julian calendar has becomes March 1. */
static int64_t rebase_day(int64_t day)
{
    if (day >= FIRST_GREGORIAN_DAY)
        return day;
    uint64_t in_cycle;
    int64_t cycle = needle__floor_divide(day + JULIAN_EPOCH_DAY, JULIAN_CYCLE_DAYS, &in_cycle);
    int64_t year = (int64_t)(in_cycle - in_cycle / (JULIAN_CYCLE_DAYS - 1)) / 365;
    return needle__date_days((needle__date){cycle * 4 + year, 3, 1}) + (int64_t)in_cycle - year * 365;
}

void needle__rebase_dates(uint8_t *days, size_t count)
{
    for (size_t i = 0; i < count; i++, days += sizeof(int32_t)) {
        int32_t day = (int32_t)rebase_day((int32_t)needle__load32(days));
        memcpy(days, &day, sizeof day);
    }
}

/* The seconds to add. */
static int64_t correction(const needle__java_zone *zone, int64_t second)
{
    uint64_t in_day;
    int64_t day = needle__floor_divide(second + zone->standard_offset, NEEDLE__DAY_SECONDS, &in_day);
    return (rebase_day(day) - day) * NEEDLE__DAY_SECONDS + needle__java_zone_shift(zone, second);
}

needle_status needle__rebase_timestamps(const needle__java_zone *zone, int32_t scale, uint8_t *values,
                                        size_t count, needle_error *err)
{
    int64_t unit = (int64_t)needle__powers_of_ten[scale];
    for (size_t i = 0; i < count; i++, values += sizeof(int64_t)) {
        int64_t value = (int64_t)needle__load64(values);
        uint64_t fraction;
        int64_t second = needle__floor_divide(value, unit, &fraction);
        if (second >= YEAR_1900)
            continue;
        if (!zone->known)
            return needle__fail(
                err, NEEDLE_EUNSUPPORTED,
                "Spark wrote a time before 1900 in its legacy calendar and the unknown zone \"%.100s\"; "
                "have Spark rewrite the file with the rebase mode CORRECTED",
                zone->name);
        if (__builtin_add_overflow(value, correction(zone, second) * unit, &value))
            return needle__fail(err, NEEDLE_ECORRUPT, "a timestamp is out of range");
        memcpy(values, &value, sizeof value);
    }
    return NEEDLE_OK;
}
