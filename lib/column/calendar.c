/* Parses and prints dates and times in ISO 8601, on the proleptic Gregorian calendar. Years outside 0000
 * to 9999 carry a sign. */
#include "base/date.h"
#include "column/scalar.h"

enum { SECOND_NS = 1000000000, MOST_YEAR_DIGITS = 10 };

static char *put_part(char *out, char separator, uint64_t value, size_t digits)
{
    *out = separator;
    return needle__put_digits(out + 1, value, digits);
}

char *needle__put_date(char *out, int64_t days)
{
    needle__date date = needle__date_of(days);
    int64_t year = date.year;
    if (year < 0 || year > 9999)
        *out++ = year < 0 ? '-' : '+';
    uint64_t size = (uint64_t)(year < 0 ? -year : year);
    out = size > 9999 ? needle__put_uint(out, size) : needle__put_digits(out, size, 4);
    out = put_part(out, '-', (uint64_t)date.month, 2);
    return put_part(out, '-', (uint64_t)date.day, 2);
}

static char *put_clock(char *out, uint64_t seconds, uint64_t fraction, int32_t scale)
{
    out = needle__put_digits(out, seconds / 3600, 2);
    out = put_part(out, ':', seconds / 60 % 60, 2);
    out = put_part(out, ':', seconds % 60, 2);
    return put_part(out, '.', fraction, (size_t)scale);
}

char *needle__put_time(char *out, int64_t value, int32_t scale)
{
    uint64_t fraction;
    int64_t seconds = needle__floor_divide(value, (int64_t)needle__powers_of_ten[scale], &fraction);
    bool ends_day = seconds == NEEDLE__DAY_SECONDS && fraction == 0; /* 24:00:00, as SQL allows */
    if (seconds < 0 ||
        (seconds >= NEEDLE__DAY_SECONDS && !ends_day)) /* no time of day, but a file may hold it */
        return needle__put_int(out, value);
    return put_clock(out, (uint64_t)seconds, fraction, scale);
}

char *needle__put_timestamp(char *out, int64_t value, int32_t scale, bool utc)
{
    uint64_t fraction, in_day;
    int64_t seconds = needle__floor_divide(value, (int64_t)needle__powers_of_ten[scale], &fraction);
    out = needle__put_date(out, needle__floor_divide(seconds, NEEDLE__DAY_SECONDS, &in_day));
    *out++ = 'T';
    out = put_clock(out, in_day, fraction, scale);
    if (utc)
        *out++ = 'Z';
    return out;
}

/* Consumes the next character if it is one of `choices`, and returns it; otherwise 0. */
static inline char take(needle_text *in, const char *choices)
{
    while (*choices && in->size > 0 && *choices != in->data[0])
        choices++;
    if (in->size == 0 || !*choices)
        return 0;
    in->size--;
    return *in->data++;
}

static inline bool take_number(needle_text *in, size_t fewest, size_t most, int64_t *out)
{
    size_t count = 0;
    for (*out = 0; count < most && count < in->size && in->data[count] >= '0' && in->data[count] <= '9';)
        *out = *out * 10 + (in->data[count++] - '0');
    in->data += count;
    in->size -= count;
    return count >= fewest;
}

static const char no_instant[] = "expected ISO 8601, such as 2024-01-31 or 2024-01-31T12:00:00Z";
static const char no_time[] = "expected ISO 8601, such as 12:00:00";

static const char *take_date(needle_text *in, int64_t *days)
{
    int64_t year, month, day;
    char sign = take(in, "+-");
    if (!take_number(in, 4, MOST_YEAR_DIGITS, &year) || !take(in, "-") || !take_number(in, 2, 2, &month) ||
        !take(in, "-") || !take_number(in, 2, 2, &day))
        return no_instant;
    year = sign == '-' ? -year : year;
    *days = needle__date_days((needle__date){year, month, day});
    if (month < 1 || month > 12 || day < 1 ||
        (day > 28 && *days >= needle__date_days((needle__date){year + month / 12, month % 12 + 1, 1})))
        return "there is no such day";
    return NULL;
}

static const char *take_clock(needle_text *in, const char *malformed, int64_t *ns)
{
    int64_t hour, minute, second = 0, fraction = 0;
    if (!take_number(in, 2, 2, &hour) || !take(in, ":") || !take_number(in, 2, 2, &minute))
        return malformed;
    bool has_seconds = take(in, ":");
    if (has_seconds && !take_number(in, 2, 2, &second))
        return malformed;
    if (has_seconds && take(in, ".,")) {
        size_t before = in->size;
        if (!take_number(in, 1, 9, &fraction))
            return malformed;
        fraction *= (int64_t)needle__powers_of_ten[9 - (before - in->size)];
        while (take(in, "0"))
            continue;
        if (take(in, "123456789"))
            return "it is finer than a nanosecond";
    }
    *ns = ((hour * 60 + minute) * 60 + second) * SECOND_NS + fraction;
    return hour > 23 || minute > 59 || second > 59 ? "there is no such time of day" : NULL;
}

/* The rest of the text: nothing, Z, UTC, or an offset as +hh, +hhmm or +hh:mm. */
static bool take_zone(needle_text *in, int64_t *seconds)
{
    int64_t hours = 0, minutes = 0;
    take(in, " ");
    char sign = take(in, "+-");
    if (sign) {
        if (!take_number(in, 2, 2, &hours) ||
            ((take(in, ":") || in->size > 0) && !take_number(in, 2, 2, &minutes)))
            return false;
    } else if (!take(in, "Zz") && take(in, "U") && !(take(in, "T") && take(in, "C"))) {
        return false;
    }
    *seconds = (hours * 60 + minutes) * (sign == '-' ? -60 : 60);
    return in->size == 0 && hours < 24 && minutes < 60;
}

const char *needle__read_instant(needle_text text, __int128 *ns, bool *bare_date)
{
    int64_t days = 0, clock = 0, zone = 0;
    const char *why = take_date(&text, &days);
    *bare_date = text.size == 0;
    if (!why && !*bare_date)
        why = take(&text, "Tt ") ? take_clock(&text, no_instant, &clock) : no_instant;
    if (!why && !take_zone(&text, &zone))
        why = no_instant;
    *ns = ((__int128)days * NEEDLE__DAY_SECONDS - zone) * SECOND_NS + clock;
    return why;
}

const char *needle__read_time(needle_text text, __int128 *ns)
{
    int64_t clock = 0;
    bool starts_with_24 = text.size > 2 && memcmp(text.data, "24", 2) == 0;
    const char *why = take_clock(&text, no_time, &clock);
    if (why && why != no_time && clock == (int64_t)NEEDLE__DAY_SECONDS * SECOND_NS && starts_with_24)
        why = NULL;
    take(&text, "Zz");
    *ns = clock;
    return why || text.size == 0 ? why : no_time;
}
