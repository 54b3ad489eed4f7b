/* Numbers that count time since 1970, and a check for a number that was probably counted in another unit.
 *
 * A number is plausible in a unit if, read in that unit, it falls between 1980 and 2200, or between 1900
 * and 1960. At most one unit makes a number plausible. In a finer unit the same number falls within three
 * months of 1970-01-01, and in a coarser unit it falls some ten thousand years away or more. */
#ifndef NEEDLE_COLUMN_EPOCH_H
#define NEEDLE_COLUMN_EPOCH_H

#include <stdbool.h>

#include "base/error.h"

typedef enum {
    NEEDLE__EPOCH_NONE = 0,
    NEEDLE__EPOCH_S = 1,
    NEEDLE__EPOCH_MS = 2,
    NEEDLE__EPOCH_US = 3,
    NEEDLE__EPOCH_NS = 4
} needle__epoch_unit;

/* Reads "s", "ms", "us" or "ns". NULL gives NEEDLE__EPOCH_NONE. */
needle_status needle__epoch_parse(const char *name, needle__epoch_unit *out, needle_error *err);

const char *needle__epoch_name(needle__epoch_unit unit); /* "s", "ms", "us" or "ns" */

/* The digits of a second that the unit counts, as in a timestamp's `scale`: 0, 3, 6 or 9. */
static inline int32_t needle__epoch_scale(needle__epoch_unit unit)
{
    return ((int32_t)unit - NEEDLE__EPOCH_S) * 3;
}

static inline needle__epoch_unit needle__epoch_of_scale(int32_t scale)
{
    return (needle__epoch_unit)(NEEDLE__EPOCH_S + scale / 3);
}

static inline bool needle__epoch_plausible(int64_t number, needle__epoch_unit unit)
{
    static const int64_t a_second[] = {0, 1, 1000, 1000000, 1000000000};
    const int64_t year_1900 = -2208988800, year_1960 = -315619200;
    const int64_t year_1980 = 315532800, year_2200 = 7258118400;
    int64_t second = a_second[unit];
    if (number > 0)
        return number >= year_1980 * second && number < year_2200 * second;
    return number >= year_1900 * second && number < year_1960 * second;
}

/* Returns the unit other than `unit` in which the number is plausible, or NEEDLE__EPOCH_NONE. */
static inline needle__epoch_unit needle__epoch_likelier(int64_t number, needle__epoch_unit unit)
{
    if (needle__epoch_plausible(number, unit))
        return NEEDLE__EPOCH_NONE;
    for (needle__epoch_unit other = NEEDLE__EPOCH_S; other <= NEEDLE__EPOCH_NS; other++) {
        if (needle__epoch_plausible(number, other))
            return other;
    }
    return NEEDLE__EPOCH_NONE;
}

/* Returns NEEDLE_EINVAL for a number that is plausible in another unit. The message gives the date in both
 * units and names --epoch-unit, but does not name the column. */
needle_status needle__epoch_check(int64_t number, needle__epoch_unit unit, needle_error *err);

#endif
