/* Respelling a CSV cell in the standard form, where it can mean only one value.
 *
 * Some spellings cannot share a column or a file, such as two orders of day and month. Each leaves a mark in
 * the dialect, and whichever comes second gives the ambiguity. */
#ifndef NEEDLE_INGEST_FILES_CSV_SPELLING_H
#define NEEDLE_INGEST_FILES_CSV_SPELLING_H

#include "ingest/files/dialect.h"

enum { NEEDLE__LONGEST_RESPELLED = 100 };

typedef struct {
    const needle__dialect *dialect;
    needle__parse_tools *tools; /* the standard form goes to its `scratch` */
    size_t column;              /* in `stored` */
} needle__csv_spelling;

enum {
    /* Of a column: */
    NEEDLE__SEEN_DAY_FIRST = 1,
    NEEDLE__SEEN_MONTH_FIRST = 2,
    NEEDLE__SEEN_SERIAL_DAY = 4,   /* a time such as 45322, which is how spreadsheets count days */
    NEEDLE__SEEN_SMALL_NUMBER = 8, /* any other time of a few digits */
    NEEDLE__SEEN_FIRST_CURRENCY = 16,
    /* Of a file: */
    NEEDLE__SEEN_POINT_GROUPS = 1,  /* 2,5 or 1.000.000 */
    NEEDLE__SEEN_POINT_GUESSED = 2, /* 1.234, taken for a fraction */
    NEEDLE__SEEN_POINT_SETTLED = 4, /* 1.234, taken for thousands */
    NEEDLE__SEEN_POINT_DIVIDES = 8  /* 1.5 */
};

/* Leaves a mark, and tells whether any of its `conflicting` is there. */
static inline bool needle__csv_spelling_clashes(const needle__csv_spelling *s, bool of_file,
                                                unsigned spelling, unsigned conflicting)
{
    atomic_uint *seen =
        &s->dialect->csv
             .spellings_seen[of_file ? s->dialect->validator->table->stored.child_count : s->column];
    if ((*seen & spelling) == 0)
        *seen |= spelling;
    s->tools->whole_file |= (*seen & conflicting) != 0;
    return (*seen & conflicting) != 0;
}

/* Each appends the standard form, or nothing for text that it cannot read, or gives the ambiguity. */
const char *needle__csv_date_respell(const needle__csv_spelling *s, needle_text text);
const char *needle__csv_number_respell(const needle__csv_spelling *s, needle_text text);
void needle__csv_date_respell_duration(const needle__csv_spelling *s, needle_text text);

/* Whether text has digits beside characters that no plain number has, as USD 12.50 does. */
bool needle__csv_number_may_be_amount(needle_text text);

/* Whether a number may be tried in the standard form first. If not, *ambiguity may be set. */
bool needle__csv_number_is_standard(const needle__csv_spelling *s, needle_text text, const char **ambiguity);

#endif
