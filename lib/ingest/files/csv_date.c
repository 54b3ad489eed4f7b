/* Respells dates, times and durations, as people write them in CSV, in the form of ISO 8601. */
#include "base/memory.h"
#include "ingest/files/csv_spelling.h"

static bool take(needle_text *in, const char *choices)
{
    bool found = in->size > 0 && in->data[0] && strchr(choices, in->data[0]);
    *in = needle__substring_from(*in, found);
    return found;
}

/* Gives the number of digits taken. */
static int take_number(needle_text *in, int most, int *out)
{
    int digits = 0;
    for (*out = 0; digits < most && take(in, "0123456789"); digits++)
        *out = *out * 10 + (in->data[-1] - '0');
    return digits;
}

/* An English month, whole or as three letters; 0 if none comes next. */
static int take_month(needle_text *in)
{
    enum { SEPTEMBER = 8 };
    static const char *const months[] = {"january",   "february", "march",    "april",
                                         "may",       "june",     "july",     "august",
                                         "september", "october",  "november", "december"};
    size_t size = 0;
    while (size < in->size && (in->data[size] | 0x20) >= 'a' && (in->data[size] | 0x20) <= 'z')
        size++;
    for (int i = 0; i < 12; i++) {
        char brief[4] = {months[i][0], months[i][1], months[i][2], 0};
        const char *spellings[] = {months[i], brief, i == SEPTEMBER ? "sept" : NULL, NULL};
        if (needle__substring_is_any((needle_text){in->data, size}, spellings)) {
            *in = needle__substring_from(*in, size);
            return i + 1;
        }
    }
    return 0;
}

typedef struct {
    int value;
    int digits; /* 0: a month's name */
} date_part;

static bool take_parts(needle_text *in, date_part parts[3], bool *dotted)
{
    for (int i = 0; i < 3; i++) {
        if (i > 0 && !take(in, "/.-, "))
            return false;
        *dotted = i > 0 && in->data[-1] == '.';
        take(in, " ");
        parts[i].digits = take_number(in, 4, &parts[i].value);
        if (parts[i].digits == 0 && (parts[i].value = take_month(in)) == 0)
            return false;
        if (parts[i].digits > 0 && in->size >= 2 &&
            needle__substring_is_any((needle_text){in->data, 2},
                                     (const char *[]){"st", "nd", "rd", "th", NULL}))
            *in = needle__substring_from(*in, 2);
    }
    return true;
}

/* What follows a date, with the hour in two digits and on the 24-hour clock. */
static void respell_clock(needle_text in, needle__buf *out)
{
    int hour;
    needle_text clock = in;
    take(&clock, ",");
    if (!take(&clock, " T") || !take_number(&clock, 2, &hour)) {
        needle__buf_append(out, in.data, in.size);
        return;
    }
    needle_text half = needle__substring_from(clock, clock.size - NEEDLE__MIN(clock.size, 2));
    bool after_noon = needle__substring_is("pm", half);
    if ((after_noon || needle__substring_is("am", half)) && hour >= 1 && hour <= 12) {
        hour = hour % 12 + 12 * after_noon;
        clock = needle__substring_trim((needle_text){clock.data, clock.size - 2});
    }
    needle__buf_printf(out, "T%02d", hour);
    needle__buf_append(out, clock.data, clock.size);
}

/* For a date whose first two parts are both numbers. */
static const char *settle_order(const needle__csv_spelling *s, int first, int second, bool dotted,
                                bool *day_first)
{
    uint64_t flags = s->dialect->flags;
    *day_first = flags & NEEDLE_INGEST_DAY_FIRST;
    if (flags & (NEEDLE_INGEST_DAY_FIRST | NEEDLE_INGEST_MONTH_FIRST) || first == second)
        return NULL;
    if (!dotted && first <= 12 && second <= 12)
        return "either the day or the month could come first; give --date-order dmy or mdy";
    if (first > 12 && second > 12)
        return NULL; /* no date in either order */
    *day_first = second <= 12;
    unsigned order = *day_first ? NEEDLE__SEEN_DAY_FIRST : NEEDLE__SEEN_MONTH_FIRST;
    if (needle__csv_spelling_clashes(s, false, order,
                                     (NEEDLE__SEEN_DAY_FIRST | NEEDLE__SEEN_MONTH_FIRST) & ~order))
        return "the column has dates with the day first and dates with the month first; write them in one "
               "order, "
               "or give --date-order to find those in the other";
    return NULL;
}

const char *needle__csv_date_respell(const needle__csv_spelling *s, needle_text text)
{
    date_part p[3];
    bool dotted;
    if (!take_parts(&text, p, &dotted) || p[2].digits == 0 || (p[0].digits == 0 && p[1].digits == 0))
        return NULL;
    if (p[0].digits != 4 && p[2].digits != 4)
        return "its year could be any of its parts, or in any century; write it with four digits";
    int first = p[0].value, second = p[1].value, year = p[2].value;
    bool day_first = p[1].digits == 0;
    if (p[0].digits == 4) {
        year = p[0].value;
        first = p[1].value;
        second = p[2].value;
        day_first = false;
    } else if (p[0].digits > 0 && p[1].digits > 0) {
        const char *ambiguity = settle_order(s, first, second, dotted, &day_first);
        if (ambiguity)
            return ambiguity;
    }
    needle__buf *out = &s->tools->scratch;
    needle__buf_printf(out, "%04d-%02d-%02d", year, day_first ? second : first, day_first ? first : second);
    respell_clock(text, out);
    return NULL;
}

static bool take_word(needle_text *in, const char *word)
{
    size_t size = strlen(word);
    bool found = in->size >= size && needle__substring_is(word, (needle_text){in->data, size});
    *in = needle__substring_from(*in, found ? size : 0);
    return found;
}

/* Gives "-" or "". */
static const char *take_sign(needle_text *in)
{
    return take(in, "+-") && in->data[-1] == '-' ? "-" : "";
}

/* As pandas, Python, Postgres and spreadsheets write them: "1 day, 2:03:04.5". The days and the clock each
 * have a sign of their own. A clock needs all three parts, since 1:30 could count hours or minutes. */
void needle__csv_date_respell_duration(const needle__csv_spelling *s, needle_text text)
{
    enum { MOST_DIGITS = 9 };
    int days = 0, hours = 0, minutes = 0, seconds = 0, count;
    needle_text rest = text;
    const char *day_sign = take_sign(&rest);
    if (take_number(&rest, MOST_DIGITS, &count) && take_word(&rest, " day")) {
        days = count;
        take(&rest, "s");
        take(&rest, ",");
        text = needle__substring_trim(rest);
    }
    bool has_clock = text.size > 0;
    const char *sign = take_sign(&text);
    if (has_clock && !(take_number(&text, MOST_DIGITS, &hours) && take(&text, ":") &&
                       take_number(&text, 2, &minutes) == 2 && take(&text, ":") &&
                       take_number(&text, 2, &seconds) == 2 && minutes < 60 && seconds < 60))
        return;
    needle_text fraction = text;
    if (take(&text, ".")) {
        while (take(&text, "0123456789"))
            continue;
    }
    if (text.size == 0)
        needle__buf_printf(&s->tools->scratch, "P%s%dDT%s%dH%s%dM%s%d%.*sS", days ? day_sign : "", days, sign,
                           hours, sign, minutes, sign, seconds, (int)fraction.size, fraction.data);
}
