/* Truncates dates and timestamps in UTC, and parses and prints them as DuckDB does. */
#include "base/date.h"
#include "base/memory.h"
#include "column/scalar.h"
#include "expr/lex.h"
#include "expr/term.h"
#include "expr/text_cursor.h"

#define SECOND INT64_C(1000000)

static const struct {
    const char *name, *plural;
    int64_t micros; /* or else */
    int64_t months;
} units[] = {
    {"microsecond", "microseconds", 1, 0},
    {"millisecond", "milliseconds", 1000, 0},
    {"second", "seconds", SECOND, 0},
    {"minute", "minutes", 60 * SECOND, 0},
    {"hour", "hours", 3600 * SECOND, 0},
    {"day", "days", NEEDLE__DAY_MICROS, 0},
    {"week", "weeks", 7 * NEEDLE__DAY_MICROS, 0},
    {"month", "months", 0, 1},
    {"quarter", "quarters", 0, 3},
    {"year", "years", 0, 12},
    {"decade", "decades", 0, 120},
    {"century", "centuries", 0, 1200},
    {"millennium", "millennia", 0, 12000},
};

int needle__time_unit(needle__bytes name)
{
    for (size_t i = 0; i < NEEDLE__COUNT(units); i++) {
        if (needle__same_word(name, units[i].name) || needle__same_word(name, units[i].plural))
            return (int)i;
    }
    return -1;
}

int64_t needle__micros_days(__int128 micros, int64_t *rest)
{
    int64_t days = (int64_t)(micros / NEEDLE__DAY_MICROS);
    days -= (__int128)days * NEEDLE__DAY_MICROS > micros;
    *rest = (int64_t)(micros - (__int128)days * NEEDLE__DAY_MICROS);
    return days;
}

bool needle__op_date_trunc(const needle__term *node, needle__value *args, needle__scratch *scratch)
{
    int64_t micros = units[node->variant].micros, months = units[node->variant].months, rest;
    int64_t days = needle__micros_days(args->exact, &rest);
    (void)scratch;
    if (months > 0) {
        needle__date date = needle__date_of(days);
        date.year -= months > 12 ? date.year % (months / 12) : 0;
        days = needle__date_days((needle__date){date.year, date.month - (date.month - 1) % months, 1});
    } else if (micros > NEEDLE__DAY_MICROS) {
        days -= (days % 7 + 10) % 7; /* to Monday; 1970 began on a Thursday */
    }
    args->exact = (__int128)days * NEEDLE__DAY_MICROS + (months > 0 ? 0 : rest - rest % micros);
    return needle__exact_fits(args->exact, &node->type);
}

static bool take_word(needle__bytes *in, const char *word)
{
    const uint8_t *taken;
    size_t size = strlen(word);
    return in->left >= size && needle__same_word((needle__bytes){in->next, size}, word) &&
           needle__bytes_take(in, size, &taken);
}

static bool take_date(needle__bytes *in, int64_t *days)
{
    needle__date date;
    *days = 0;
    if (needle__same_word(*in, "epoch"))
        return take_word(in, "epoch");
    bool negative = needle__take_any(in, "-");
    if (!needle__take_digits(in, 7, &date.year))
        return false;
    char separator[2] = {(char)needle__take_any(in, "-/\\ ")};
    if (!separator[0] || !needle__take_digits(in, 2, &date.month) || !needle__take_any(in, separator) ||
        !needle__take_digits(in, 2, &date.day) || needle__at_digit(in))
        return false;
    if (take_word(in, " (BC)")) {
        if (negative || date.year == 0)
            return false;
        date.year = 1 - date.year;
    }
    date.year = negative ? -date.year : date.year;
    *days = needle__date_days(date);
    needle__date back = needle__date_of(*days);
    return back.month == date.month && back.day == date.day;
}

static bool take_clock(needle__bytes *in, int64_t *micros, int64_t *spare_nanos)
{
    int64_t hour, minute, second = 0, fraction = 0;
    *in = needle__trimmed(*in);
    if (!needle__take_digits(in, 9, &hour) || !needle__take_any(in, ":") ||
        !needle__take_digits(in, 2, &minute) ||
        (in->left > 0 && (!needle__take_any(in, ":") || !needle__take_digits(in, 2, &second))))
        return false;
    if (needle__take_any(in, ".")) {
        for (int64_t unit = SECOND * 100; needle__at_digit(in); unit /= 10)
            fraction += (needle__next_byte(in) - '0') * unit;
    }
    *micros = ((hour * 60 + minute) * 60 + second) * SECOND + fraction / 1000;
    *spare_nanos = fraction % 1000;
    return minute < 60 && second < 60 && *micros <= NEEDLE__DAY_MICROS;
}

/* The rest of the text: nothing, Z, UTC, or an offset in hours, minutes and seconds. */
static bool take_zone(needle__bytes *in, int64_t *micros)
{
    uint8_t sign = needle__take_any(in, "+-");
    *micros = 0;
    if (!sign && !needle__take_any(in, "Z"))
        take_word(in, " UTC");
    for (int64_t unit = 3600, part; sign && unit > 0 && (unit == 3600 || in->left > 0); unit /= 60) {
        if (unit < 3600 && !needle__take_any(in, ":") && unit == 1)
            return false;
        size_t before = in->left;
        if (!needle__take_digits(in, 2, &part) || before - in->left != 2)
            return false;
        *micros += part * unit * (sign == '-' ? -SECOND : SECOND);
    }
    return in->left == 0;
}

/* As in DuckDB, a date ignores whatever follows it. Every timestamp is stored in UTC, so an offset counts. */
bool needle__time_read(const needle__field *to, needle__value *value, bool lenient)
{
    needle__bytes in = needle__trimmed(value->bytes);
    int64_t days, clock = 0, spare_nanos = 0, zone = 0;
    if (!take_date(&in, &days))
        return false;
    if (to->type == NEEDLE__TIMESTAMP && in.left > 0) {
        needle__take_any(&in, "T");
        if (!take_clock(&in, &clock, &spare_nanos) || !take_zone(&in, &zone))
            return false;
    }
    if (lenient && !to->utc)
        zone = 0;
    value->exact = to->type == NEEDLE__DATE ? days : (__int128)days * NEEDLE__DAY_MICROS + clock - zone;
    if (to->scale == 3)
        value->exact = needle__divide_rounding(value->exact, 1000) * 1000;
    else if (to->scale == 9)
        value->exact = value->exact * 1000 + spare_nanos;
    return needle__exact_fits(value->exact, to);
}

void needle__time_spell(const needle__field *from, __int128 value, needle__buf *out)
{
    char text[NEEDLE__SCALAR_TEXT], *end = text;
    int64_t clock = 0, spare_nanos = 0;
    if (from->scale == 9) {
        spare_nanos = (int64_t)((value % 1000 + 1000) % 1000);
        value = (value - spare_nanos) / 1000;
    }
    needle__date date =
        needle__date_of(from->type == NEEDLE__DATE ? (int64_t)value : needle__micros_days(value, &clock));
    uint64_t year = (uint64_t)(date.year > 0 ? date.year : 1 - date.year);
    end = year > 9999 ? needle__put_uint(end, year) : needle__put_digits(end, year, 4);
    end = needle__put_digits(stpcpy(end, "-"), (uint64_t)date.month, 2);
    end = needle__put_digits(stpcpy(end, "-"), (uint64_t)date.day, 2);
    end = stpcpy(end, date.year > 0 ? "" : " (BC)");
    if (from->type == NEEDLE__TIMESTAMP) {
        for (end = needle__put_time(stpcpy(end, " "), clock * 1000 + spare_nanos, 9); end[-1] == '0';)
            end--;
        end = stpcpy(end - (end[-1] == '.'), from->utc ? "+00" : "");
    }
    needle__buf_append(out, text, (size_t)(end - text));
}
