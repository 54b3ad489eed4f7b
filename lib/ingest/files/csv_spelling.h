/* Respells a CSV cell in the standard form, if the cell can mean only one value. csv_date.c and csv_number.c
 * hold the functions.
 *
 * Some spellings cannot share a column or a file, such as the two orders of day and month. The dialect
 * records each spelling that was seen, and the spelling that comes second is reported as ambiguous. */
#ifndef NEEDLE_INGEST_FILES_CSV_SPELLING_H
#define NEEDLE_INGEST_FILES_CSV_SPELLING_H

#include "ingest/files/dialect.h"

enum { NEEDLE__LONGEST_RESPELLED = 100 }; /* bytes */

typedef struct {
    const needle__dialect *dialect;
    needle__parse_tools *tools; /* the standard form goes to its `scratch` */
    size_t column;              /* in `stored` */
} needle__csv_spelling;

enum {
    /* Spellings that are recorded for each column. */
    NEEDLE__SEEN_DAY_FIRST = 1,
    NEEDLE__SEEN_MONTH_FIRST = 2,
    NEEDLE__SEEN_SERIAL_DAY = 4,   /* a time such as 45322, which is how spreadsheets count days */
    NEEDLE__SEEN_SMALL_NUMBER = 8, /* any other time of a few digits */
    NEEDLE__SEEN_FIRST_CURRENCY = 16,
    /* Spellings that are recorded for the whole file. They show what a point means in a number. */
    NEEDLE__SEEN_POINT_GROUPS = 1,  /* 2,5 or 1.000.000 */
    NEEDLE__SEEN_POINT_GUESSED = 2, /* 1.234, taken for a fraction */
    NEEDLE__SEEN_POINT_SETTLED = 4, /* 1.234, taken for thousands */
    NEEDLE__SEEN_POINT_DIVIDES = 8  /* 1.5 */
};

/* Records a spelling for the column or for the file, and tells whether a conflicting spelling was seen. */
static inline bool needle__csv_spelling_clashes(const needle__csv_spelling *s, bool of_file,
                                                unsigned spelling, unsigned conflicting)
{
    size_t at = of_file ? s->dialect->validator->table->stored.child_count : s->column;
    atomic_uint *seen = &s->dialect->csv.spellings_seen[at];
    if ((*seen & spelling) == 0)
        *seen |= spelling;
    s->tools->whole_file |= (*seen & conflicting) != 0;
    return (*seen & conflicting) != 0;
}

/* Each of these appends the standard form to the scratch buffer, or nothing if it cannot read the text. A
 * result other than NULL says why the text is ambiguous. */
const char *needle__csv_date_respell(const needle__csv_spelling *s, needle_text text);
const char *needle__csv_number_respell(const needle__csv_spelling *s, needle_text text);
void needle__csv_date_respell_duration(const needle__csv_spelling *s, needle_text text);

/* Whether text has digits beside characters that no plain number has, as USD 12.50 does. */
bool needle__csv_number_may_be_amount(needle_text text);

/* Whether a number may first be tried in the standard form. If it may not, *ambiguity may say why. */
bool needle__csv_number_is_standard(const needle__csv_spelling *s, needle_text text, const char **ambiguity);

#endif
