/* Numbers and amounts as people write them: with a decimal comma, groups of thousands, a currency sign, or
 * brackets for a minus. */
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
    unsigned currency;                      /* its position among them, from 1; 0: none */
    char digits[NEEDLE__LONGEST_RESPELLED]; /* with points, commas and gaps */
    size_t size;
} amount;

/* Each consumes one of `choices`, and gives its position from 1; 0 if none is there. */
static unsigned take_front(needle_text *text, const char *const *choices)
{
    for (unsigned i = 0; choices[i]; i++) {
        size_t size = strlen(choices[i]);
        if (text->size >= size && memcmp(text->data, choices[i], size) == 0) {
            *text = needle__text_from(*text, size);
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
            text = needle__text_from(text, 1);
        else if (take_front(&text, blanks) || take_front(&text, apostrophes))
            c = GAP;
        else
            return false;
        out->digits[out->size] = c;
    }
    return out->size > 0;
}

/* Whether `mark` parts the digits into groups of three, after a first group that has no leading zero. */
static bool groups_thousands(needle_text text, char mark)
{
    size_t digits = 0;
    for (size_t i = text.size; i-- > 0;) {
        bool marked = text.data[i] == mark;
        if (marked != (digits == 3) || (!marked && !is_digit(text.data[i])))
            return false;
        digits = marked ? 0 : digits + 1;
    }
    return digits > 0 && text.data[0] != '0';
}

static const char *note_point(const needle__spelling *s, unsigned mark, unsigned rival)
{
    return needle__spelling_clashes(s, true, mark, rival)
               ? "the file has both decimal commas and decimal points, so the point of a number such as "
                 "1.234 "
                 "could group thousands; write its numbers in one way"
               : NULL;
}

/* Semicolons are the separator of countries where 1.000 is a thousand. Tabs and bars are used there too, and
 * hardly anyone writes an integer with three decimals. */
static bool point_may_group(const needle__spelling *s)
{
    char separator = s->dialect->csv.syntax.separator;
    needle__type type = s->dialect->intake->table->stored.children[s->column].type;
    return separator == ';' || (separator != ',' && type == NEEDLE__INT);
}

/* For a number such as 1.234 or 1,234. */
static const char *settle_lone_mark(const needle__spelling *s, const amount *a, char mark, bool *groups)
{
    uint64_t flags = s->dialect->flags;
    bool decimal_comma = flags & NEEDLE_INGEST_DECIMAL_COMMA;
    *groups = false;
    if (decimal_comma || flags & NEEDLE_INGEST_DECIMAL_POINT) {
        *groups = (mark == '.') == decimal_comma;
        return *groups && mark == '.' ? note_point(s, NEEDLE__MARK_POINT_SETTLED, NEEDLE__MARK_POINT_DIVIDES)
                                      : NULL;
    }
    if (mark == ',')
        return "its comma could group thousands or be a decimal comma; give --decimal-point for thousands, "
               "or "
               "--decimal-comma for a fraction";
    if (point_may_group(s) || a->currency)
        return "its point could group thousands or be a decimal point; give --decimal-comma for thousands, "
               "or "
               "--decimal-point for a fraction";
    return note_point(s, NEEDLE__MARK_POINT_GUESSED, NEEDLE__MARK_POINT_GROUPS);
}

/* For a number that shows by itself which mark starts its fraction, and which groups it; 0: none. */
static const char *note_marks(const needle__spelling *s, char fraction_mark, char group_mark)
{
    if (fraction_mark == ',' && s->dialect->flags & NEEDLE_INGEST_DECIMAL_POINT)
        return "it has a decimal comma, and --decimal-point was given";
    if (fraction_mark == ',' || group_mark == '.')
        return note_point(s, NEEDLE__MARK_POINT_GROUPS, NEEDLE__MARK_POINT_GUESSED);
    return fraction_mark == '.' ? note_point(s, NEEDLE__MARK_POINT_DIVIDES, NEEDLE__MARK_POINT_SETTLED)
                                : NULL;
}

static const char *note_currency(const needle__spelling *s, unsigned currency)
{
    const unsigned any = ~(unsigned)(NEEDLE__MARK_FIRST_CURRENCY - 1);
    unsigned mark = (unsigned)NEEDLE__MARK_FIRST_CURRENCY << (currency - 1);
    return needle__spelling_clashes(s, false, mark, any & ~mark)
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
static const char *respell_exponent(const needle__spelling *s, needle_text text)
{
    const char *comma = memchr(text.data, ',', text.size);
    if (!comma || !(memchr(text.data, 'e', text.size) || memchr(text.data, 'E', text.size)))
        return NULL;
    for (const char *c = text.data; c < text.data + text.size; c++)
        needle__buf_byte(&s->tools->scratch, c == comma ? '.' : (uint8_t)*c);
    return note_marks(s, ',', 0);
}

bool needle__may_be_amount(needle_text text)
{
    size_t digits = 0, others = 0;
    for (size_t i = 0; i < text.size; i++) {
        digits += is_digit(text.data[i]);
        others += !is_digit(text.data[i]) && !strchr(".+-eE", text.data[i]);
    }
    return digits > 0 && others > 0;
}

const char *needle__respell_number(const needle__spelling *s, needle_text text)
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
    size_t whole = a.size; /* where the fraction's mark is */
    const char *doubt = NULL;
    if (first < a.size) {
        char first_mark = a.digits[first], last_mark = a.digits[last - 1];
        bool lone = first + 1 == last, groups = groups_thousands((needle_text){a.digits, a.size}, last_mark);
        if (groups && lone && last_mark != GAP)
            doubt = settle_lone_mark(s, &a, last_mark, &groups);
        else if (groups)
            doubt = note_marks(s, 0, last_mark);
        else if (last_mark == GAP ||
                 (!lone && (first_mark == last_mark ||
                            !groups_thousands((needle_text){a.digits, last - 1}, first_mark))))
            return NULL;
        else
            doubt = note_marks(s, last_mark, lone ? '\0' : first_mark);
        whole = groups ? a.size : last - 1;
    }
    spell_amount(&a, whole, &s->tools->scratch);
    return !doubt && a.currency ? note_currency(s, a.currency) : doubt;
}

bool needle__number_is_standard(const needle__spelling *s, needle_text text, const char **doubt)
{
    uint64_t flags = s->dialect->flags;
    if (flags & NEEDLE_INGEST_DECIMAL_POINT)
        return true;
    size_t sign = text.data[0] == '-' || text.data[0] == '+';
    if (text.size > 4 && text.data[text.size - 4] == '.' &&
        groups_thousands(needle__text_from(text, sign), '.')) {
        if (flags & NEEDLE_INGEST_DECIMAL_COMMA || point_may_group(s) ||
            text.size - sign > sizeof "999.999" - 1)
            return false;
        *doubt = note_point(s, NEEDLE__MARK_POINT_GUESSED, NEEDLE__MARK_POINT_GROUPS);
    } else if (flags & NEEDLE_INGEST_DECIMAL_COMMA && memchr(text.data, '.', text.size) &&
               !memchr(text.data, ',', text.size)) {
        *doubt = note_marks(s, '.', 0);
    }
    return !*doubt;
}
