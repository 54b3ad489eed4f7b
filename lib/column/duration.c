/* Parses and prints durations and intervals in ISO 8601, such as P1Y2M3DT4H5M6.5S. Each part carries its
 * own sign. */
#include "base/memory.h"
#include "column/scalar.h"

enum { SECOND_DIGITS = 9, YEAR_MONTHS = 12 };

#define SECOND_NS INT64_C(1000000000)

static char *put_part(char *out, __int128 count, char unit)
{
    if (count == 0)
        return out;
    out = needle__put_decimal(out, needle__wide_from(count), 0);
    *out = unit;
    return out + 1;
}

static char *put_seconds(char *out, __int128 value, int32_t scale)
{
    out = needle__put_decimal(out, needle__wide_from(value), scale);
    if (scale > 0) {
        while (out[-1] == '0')
            out--;
        out -= out[-1] == '.';
    }
    *out = 'S';
    return out + 1;
}

static char *put_clock(char *out, __int128 value, int32_t scale)
{
    int64_t minute = 60 * (int64_t)needle__powers_of_ten[scale];
    *out++ = 'T';
    out = put_part(out, value / minute / 60, 'H');
    out = put_part(out, value / minute % 60, 'M');
    if (value == 0 || value % minute != 0)
        out = put_seconds(out, value % minute, scale);
    return out;
}

char *needle__put_duration(char *out, __int128 value, int32_t scale)
{
    *out = 'P';
    return put_clock(out + 1, value, scale);
}

char *needle__put_interval(char *out, const uint8_t *value)
{
    needle__interval interval;
    memcpy(&interval, value, sizeof interval);
    *out++ = 'P';
    out = put_part(out, interval.months / YEAR_MONTHS, 'Y');
    out = put_part(out, interval.months % YEAR_MONTHS, 'M');
    out = put_part(out, interval.days, 'D');
    if (interval.ns != 0 || (interval.months == 0 && interval.days == 0))
        out = put_clock(out, interval.ns, SECOND_DIGITS);
    return out;
}

typedef enum { MONTHS, DAYS, NANOSECONDS, TOTALS } total;

/* In the order in which they may appear. */
static const struct {
    char letter;
    total adds_to;
    int64_t factor;
} parts[] = {
    {'Y', MONTHS, YEAR_MONTHS},
    {'M', MONTHS, 1},
    {'W', DAYS, 7},
    {'D', DAYS, 1},
    {'H', NANOSECONDS, 3600 * SECOND_NS},
    {'M', NANOSECONDS, 60 * SECOND_NS},
    {'S', NANOSECONDS, SECOND_NS},
};

static const char malformed[] = "expected ISO 8601, such as PT1H30M or P2DT0.5S";

static bool take_letter(needle_text *in, char letter)
{
    bool found = in->size > 0 && (in->data[0] & ~0x20) == letter;
    in->data += found;
    in->size -= found;
    return found;
}

static bool is_numeral(char c)
{
    return (c >= '0' && c <= '9') || c == '.' || c == '-' || c == '+';
}

/* Consumes a number and its letter. `next` is the first of `parts` that may still appear. */
static const char *take_part(needle_text *in, bool in_clock, size_t *next, __int128 *totals)
{
    needle_text number = {in->data, 0};
    for (; in->size > 0 && is_numeral(in->data[0]); in->size--, in->data++)
        number.size++;
    while (*next < NEEDLE__COUNT(parts) &&
           ((parts[*next].adds_to == NANOSECONDS) != in_clock || !take_letter(in, parts[*next].letter)))
        ++*next;
    if (*next == NEEDLE__COUNT(parts))
        return malformed;

    size_t part = (*next)++;
    bool is_seconds = parts[part].letter == 'S';
    needle__wide count;
    const char *why = needle__read_exact(number, is_seconds ? SECOND_DIGITS : 0, false, &count);
    if (why)
        return why;
    if (count.limbs[3] || count.limbs[2] || count.limbs[1] > (is_seconds ? UINT32_MAX : 0))
        return "out of range";
    __int128 size = (__int128)count.limbs[1] << 64 | count.limbs[0];
    size *= is_seconds ? 1 : parts[part].factor;
    totals[parts[part].adds_to] += count.negative ? -size : size;
    return NULL;
}

static const char *read_totals(needle_text in, __int128 *totals)
{
    bool negative = in.size > 0 && in.data[0] == '-', in_clock = false;
    in.data += negative;
    in.size -= negative;
    if (!take_letter(&in, 'P'))
        return malformed;
    size_t next = 0;
    do {
        in_clock = in_clock || take_letter(&in, 'T');
        const char *why = take_part(&in, in_clock, &next, totals);
        if (why)
            return why;
    } while (in.size > 0);
    for (size_t i = 0; negative && i < TOTALS; i++)
        totals[i] = -totals[i];
    return NULL;
}

const char *needle__read_duration(needle_text text, const needle__field *field, uint8_t *out)
{
    needle__wide count;
    if (needle__read_exact(text, 0, false, &count)) {
        __int128 totals[TOTALS] = {0};
        const char *why = read_totals(text, totals);
        if (why)
            return why;
        if (totals[MONTHS] != 0)
            return "months and years have no fixed length";
        count = needle__wide_from(totals[DAYS] * NEEDLE__DAY_SECONDS * SECOND_NS + totals[NANOSECONDS]);
        if (!needle__wide_rescale(&count, field->scale - SECOND_DIGITS))
            return "it is finer than the column's unit";
    }
    return needle__wide_store(&count, field, out) ? NULL : "out of range";
}

const char *needle__read_interval(needle_text text, uint8_t *out)
{
    __int128 totals[TOTALS] = {0};
    const char *why = read_totals(text, totals);
    if (why)
        return why;
    needle__interval interval = {(int32_t)totals[MONTHS], (int32_t)totals[DAYS],
                                 (int64_t)totals[NANOSECONDS]};
    if (interval.months != totals[MONTHS] || interval.days != totals[DAYS] ||
        interval.ns != totals[NANOSECONDS])
        return "out of range";
    memcpy(out, &interval, sizeof interval);
    return NULL;
}
