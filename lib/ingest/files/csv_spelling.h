/* Respelling a CSV cell in the standard form, where it can mean only one value.
 *
 * Some spellings cannot share a column or a file, such as two orders of day and month. Each leaves a mark in
 * the dialect, and whichever comes second gives the doubt. */
#ifndef NEEDLE_INGEST_FILES_CSV_SPELLING_H
#define NEEDLE_INGEST_FILES_CSV_SPELLING_H

#include "ingest/files/dialect.h"

enum { NEEDLE__LONGEST_RESPELLED = 100 };

typedef struct {
    const needle__dialect *dialect;
    needle__parse_tools *tools; /* the standard form goes to its `scratch` */
    size_t column;              /* in `stored` */
} needle__spelling;

enum {
    /* Of a column: */
    NEEDLE__MARK_DAY_FIRST = 1,
    NEEDLE__MARK_MONTH_FIRST = 2,
    NEEDLE__MARK_SERIAL_DAY = 4,   /* a time such as 45322, which is how spreadsheets count days */
    NEEDLE__MARK_SMALL_NUMBER = 8, /* any other time of a few digits */
    NEEDLE__MARK_FIRST_CURRENCY = 16,
    /* Of a file: */
    NEEDLE__MARK_POINT_GROUPS = 1,  /* 2,5 or 1.000.000 */
    NEEDLE__MARK_POINT_GUESSED = 2, /* 1.234, taken for a fraction */
    NEEDLE__MARK_POINT_SETTLED = 4, /* 1.234, taken for thousands */
    NEEDLE__MARK_POINT_DIVIDES = 8  /* 1.5 */
};

/* Leaves a mark, and tells whether any of its `rivals` is there. */
static inline bool needle__spelling_clashes(const needle__spelling *s, bool of_file, unsigned mark,
                                            unsigned rivals)
{
    atomic_uint *marks =
        &s->dialect->csv.marks[of_file ? s->dialect->intake->table->stored.child_count : s->column];
    if ((*marks & mark) == 0)
        *marks |= mark;
    s->tools->whole_file |= (*marks & rivals) != 0;
    return (*marks & rivals) != 0;
}

/* Each appends the standard form, or nothing for text that it cannot read, or gives the doubt. */
const char *needle__respell_date(const needle__spelling *s, needle_text text);
const char *needle__respell_number(const needle__spelling *s, needle_text text);
void needle__respell_duration(const needle__spelling *s, needle_text text);

/* Whether text has digits beside characters that no plain number has, as USD 12.50 does. */
bool needle__may_be_amount(needle_text text);

/* Whether a number may be tried in the standard form first. If not, *doubt may be set. */
bool needle__number_is_standard(const needle__spelling *s, needle_text text, const char **doubt);

static inline bool needle__is_any_name(needle_text text, const char *const *words)
{
    while (*words && !needle__same_name(*words, text))
        words++;
    return *words != NULL;
}

#endif
