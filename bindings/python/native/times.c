#include "times.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/date.h"

enum { DAY_SECONDS = 86400, SECOND_NS = 1000000000, LAST_YEAR = 9999 };

/* Returns the rest, which is never negative, and leaves the quotient in *count. */
static int64_t divide(int64_t *count, int64_t divisor)
{
    int64_t rest = *count % divisor;
    *count = *count / divisor - (rest < 0);
    return rest < 0 ? rest + divisor : rest;
}

static char *put(char *out, char before, int64_t value, int digits)
{
    if (before)
        *out++ = before;
    for (int i = digits; i-- > 0; value /= 10)
        out[i] = (char)('0' + value % 10);
    out[digits] = '\0';
    return out + digits;
}

/* A time beyond the years of four digits bounds as their first or last day does. */
static char *put_date(char *out, int64_t days)
{
    int64_t first = needle__date_days((needle__date){1, 1, 1});
    int64_t last = needle__date_days((needle__date){LAST_YEAR, 12, 31});
    days = days < first ? first : days;
    needle__date date = needle__date_of(days > last ? last : days);
    out = put(out, 0, date.year, 4);
    out = put(out, '-', date.month, 2);
    return put(out, '-', date.day, 2);
}

static int64_t per_second(char unit)
{
    switch (unit) {
    case 'm':
        return 1000;
    case 'u':
        return 1000000;
    case 'n':
        return SECOND_NS;
    default:
        return 1;
    }
}

void time_spell(int64_t count, char unit, char text[TIME_TEXT_SIZE])
{
    if (unit == '+') {
        snprintf(text, TIME_TEXT_SIZE, "%+" PRId64, count);
        return;
    }
    if (unit == 'D') {
        put_date(text, count);
        return;
    }
    int64_t ns = divide(&count, per_second(unit)) * (SECOND_NS / per_second(unit));
    int64_t seconds = divide(&count, DAY_SECONDS);
    char *out = put_date(text, count);
    out = put(out, 'T', seconds / 3600, 2);
    out = put(out, ':', seconds / 60 % 60, 2);
    out = put(out, ':', seconds % 60, 2);
    put(out, '.', ns, 9);
}
