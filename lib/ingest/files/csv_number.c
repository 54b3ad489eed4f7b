/* Respells numbers and amounts, as people write them in CSV, as plain numbers. They may have a decimal comma,
 * groups of thousands, a currency sign, or brackets for a minus. A delimiter is a point, comma or gap in a
 * number. */
#include "base/memory.h"
#include "ingest/files/csv_spelling.h"

enum { GAP = '_' }; /* stands for any blank or apostrophe between groups */

static const char *const blanks[] = {" ", "\u00a0", "\u202f", "\u2009", NULL};
static const char *const apostrophes[] = {"'", "\u2019", NULL};
static const char *const minus_signs[] = {"-", "\u2212", NULL};
static const char *const currencies[] = {"$",      "\u20ac", "\u00a3", "\u00a5", "\u20b9",
                                         "\u20a9", "\u20bd", "\u20ba", "\u20aa", NULL};

typedef struct {
    bool negative;
    unsigned currency;                      /* its position in `currencies`, from 1; 0 for none */
    char digits[NEEDLE__LONGEST_RESPELLED]; /* with points, commas and gaps */
    size_t size;
} amount;

/* Each consumes one of `choices`, and gives its position from 1; 0 if none is there. */
static unsigned take_front(needle_text *text, const char *const *choices)
{
    for (unsigned i = 0; choices[i]; i++) {
        size_t size = strlen(choices[i]);
        if (text->size >= size && memcmp(text->data, choices[i], size) == 0) {
            *text = needle__substring_from(*text, size);
            return i + 1;
        }
    }
    return 0;
}

static unsigned take_back(needle_text *text, const char *const *choices)
{
    for (unsigned i = 0; choices[i]; i++) {
        size_t size = strlen(choices[i]);
        if (text->size >= size && memcmp(text->data + text->size - size, choices[i], size) == 0) {
            text->size -= size;
            return i + 1;
        }
    }
    return 0;
}

static unsigned take_either_end(needle_text *text, const char *const *choices)
{
    unsigned found = take_front(text, choices);
    found = found ? found : take_back(text, choices);
    while (take_front(text, blanks) || take_back(text, blanks))
        continue;
    return found;
}

static bool take_minus(needle_text *text)
{
    if (text->size > 2 && text->data[0] == '(' && text->data[text->size - 1] == ')') {
        *text = (needle_text){text->data + 1, text->size - 2};
        return true;
    }
    return take_either_end(text, minus_signs);
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* The minus may be outside the currency sign, or inside it. */
static bool read_amount(needle_text text, amount *out)
{
    bool plus = take_front(&text, (const char *[]){"+", NULL});
    out->negative = !plus && take_minus(&text);
    out->currency = take_either_end(&text, currencies);
    out->negative = out->negative || (!plus && take_minus(&text));
    for (out->size = 0; text.size > 0; out->size++) {
        char c = text.data[0];
        if (is_digit(c) || c == '.' || c == ',')
            text = needle__substring_from(text, 1);
        else if (take_front(&text, blanks) || take_front(&text, apostrophes))
            c = GAP;
        else
            return false;
        out->digits[out->size] = c;
    }
    return out->size > 0;
}

/* Whether `delimiter` parts the digits into groups of three, after a first group that has no leading zero. */
static bool groups_thousands(needle_text text, char delimiter)
{
    size_t digits = 0;
    for (size_t i = text.size; i-- > 0;) {
        bool is_delimiter = text.data[i] == delimiter;
        if (is_delimiter != (digits == 3) || (!is_delimiter && !is_digit(text.data[i])))
            return false;
        digits = is_delimiter ? 0 : digits + 1;
    }
    return digits > 0 && text.data[0] != '0';
}

static const char *note_point(const needle__csv_spelling *s, unsigned spelling, unsigned conflicting)
{
    return needle__csv_spelling_clashes(s, true, spelling, conflicting)
               ? "the file has both decimal commas and decimal points, so the point of a number such as "
                 "1.234 "
                 "could group thousands; write its numbers in one way"
               : NULL;
}

/* Semicolons are the separator of countries where 1.000 is a thousand. Tabs and bars are used there too, and
 * hardly anyone writes an integer with three decimals. */
static bool point_may_group(const needle__csv_spelling *s)
{
    char separator = s->dialect->csv.syntax.separator;
    needle__type type = s->dialect->validator->table->stored.children[s->column].type;
    return separator == ';' || (separator != ',' && type == NEEDLE__INT);
}

/* For a number such as 1.234 or 1,234. */
static const char *settle_lone_delimiter(const needle__csv_spelling *s, const amount *a, char delimiter,
                                         bool *groups)
{
    uint64_t flags = s->dialect->flags;
    bool decimal_comma = flags & NEEDLE_INGEST_DECIMAL_COMMA;
    *groups = false;
    if (decimal_comma || flags & NEEDLE_INGEST_DECIMAL_POINT) {
        *groups = (delimiter == '.') == decimal_comma;
        return *groups && delimiter == '.'
                   ? note_point(s, NEEDLE__SEEN_POINT_SETTLED, NEEDLE__SEEN_POINT_DIVIDES)
                   : NULL;
    }
    if (delimiter == ',')
        return "its comma could group thousands or be a decimal comma; give --decimal-point for thousands, "
               "or "
               "--decimal-comma for a fraction";
    if (point_may_group(s) || a->currency)
        return "its point could group thousands or be a decimal point; give --decimal-comma for thousands, "
               "or "
               "--decimal-point for a fraction";
    return note_point(s, NEEDLE__SEEN_POINT_GUESSED, NEEDLE__SEEN_POINT_GROUPS);
}

/* For a number that shows by itself which delimiter starts its fraction, and which groups it; 0: none. */
static const char *note_delimiters(const needle__csv_spelling *s, char fraction_delimiter,
                                   char group_delimiter)
{
    if (fraction_delimiter == ',' && s->dialect->flags & NEEDLE_INGEST_DECIMAL_POINT)
        return "it has a decimal comma, and --decimal-point was given";
    if (fraction_delimiter == ',' || group_delimiter == '.')
        return note_point(s, NEEDLE__SEEN_POINT_GROUPS, NEEDLE__SEEN_POINT_GUESSED);
    return fraction_delimiter == '.' ? note_point(s, NEEDLE__SEEN_POINT_DIVIDES, NEEDLE__SEEN_POINT_SETTLED)
                                     : NULL;
}

static const char *note_currency(const needle__csv_spelling *s, unsigned currency)
{
    const unsigned any = ~(unsigned)(NEEDLE__SEEN_FIRST_CURRENCY - 1);
    unsigned spelling = (unsigned)NEEDLE__SEEN_FIRST_CURRENCY << (currency - 1);
    return needle__csv_spelling_clashes(s, false, spelling, any & ~spelling)
               ? "the column has amounts in two currencies; give the currency a column of its own"
               : NULL;
}

static void spell_amount(const amount *a, size_t whole, needle__buf *out)
{
    needle__buf_text(out, a->negative ? "-" : "");
    for (size_t i = 0; i < a->size; i++) {
        if (i == whole)
            needle__buf_byte(out, '.');
        else if (i > whole || is_digit(a->digits[i]))
            needle__buf_byte(out, (uint8_t)a->digits[i]);
    }
}

/* 1,5E+3 */
static const char *respell_exponent(const needle__csv_spelling *s, needle_text text)
{
    const char *comma = memchr(text.data, ',', text.size);
    if (!comma || !(memchr(text.data, 'e', text.size) || memchr(text.data, 'E', text.size)))
        return NULL;
    for (const char *c = text.data; c < text.data + text.size; c++)
        needle__buf_byte(&s->tools->scratch, c == comma ? '.' : (uint8_t)*c);
    return note_delimiters(s, ',', 0);
}

bool needle__csv_number_may_be_amount(needle_text text)
{
    size_t digits = 0, others = 0;
    for (size_t i = 0; i < text.size; i++) {
        digits += is_digit(text.data[i]);
        others += !is_digit(text.data[i]) && !strchr(".+-eE", text.data[i]);
    }
    return digits > 0 && others > 0;
}

const char *needle__csv_number_respell(const needle__csv_spelling *s, needle_text text)
{
    amount a;
    if (text.data[text.size - 1] == '%')
        return "a percentage could be stored as it stands or as a fraction of one; remove the sign";
    if (!read_amount(text, &a))
        return respell_exponent(s, text);
    size_t first = 0, last = a.size;
    while (first < a.size && is_digit(a.digits[first]))
        first++;
    while (last > first && is_digit(a.digits[last - 1]))
        last--;
    size_t whole = a.size; /* where the fraction's delimiter is */
    const char *ambiguity = NULL;
    if (first < a.size) {
        char first_delimiter = a.digits[first], last_delimiter = a.digits[last - 1];
        bool lone = first + 1 == last,
             groups = groups_thousands((needle_text){a.digits, a.size}, last_delimiter);
        if (groups && lone && last_delimiter != GAP)
            ambiguity = settle_lone_delimiter(s, &a, last_delimiter, &groups);
        else if (groups)
            ambiguity = note_delimiters(s, 0, last_delimiter);
        else if (last_delimiter == GAP ||
                 (!lone && (first_delimiter == last_delimiter ||
                            !groups_thousands((needle_text){a.digits, last - 1}, first_delimiter))))
            return NULL;
        else
            ambiguity = note_delimiters(s, last_delimiter, lone ? '\0' : first_delimiter);
        whole = groups ? a.size : last - 1;
    }
    spell_amount(&a, whole, &s->tools->scratch);
    return !ambiguity && a.currency ? note_currency(s, a.currency) : ambiguity;
}

bool needle__csv_number_is_standard(const needle__csv_spelling *s, needle_text text, const char **ambiguity)
{
    uint64_t flags = s->dialect->flags;
    if (flags & NEEDLE_INGEST_DECIMAL_POINT)
        return true;
    size_t sign = text.data[0] == '-' || text.data[0] == '+';
    if (text.size > 4 && text.data[text.size - 4] == '.' &&
        groups_thousands(needle__substring_from(text, sign), '.')) {
        if (flags & NEEDLE_INGEST_DECIMAL_COMMA || point_may_group(s) ||
            text.size - sign > sizeof "999.999" - 1)
            return false;
        *ambiguity = note_point(s, NEEDLE__SEEN_POINT_GUESSED, NEEDLE__SEEN_POINT_GROUPS);
    } else if (flags & NEEDLE_INGEST_DECIMAL_COMMA && memchr(text.data, '.', text.size) &&
               !memchr(text.data, ',', text.size)) {
        *ambiguity = note_delimiters(s, '.', 0);
    }
    return !*ambiguity;
}
