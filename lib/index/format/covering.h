/* Covering values: the time span and the aggregates of one key's rows in one file.
 *
 * They are stored in forms that do not depend on a column's width: a sum as an exact integer with its scale,
 * or as a double, and a minimum or maximum as a canonical key. So files of a drifting schema need no rescan.
 */
#ifndef NEEDLE_INDEX_FORMAT_COVERING_H
#define NEEDLE_INDEX_FORMAT_COVERING_H

#include "column/column.h"
#include "column/key.h"
#include "index/format/settings.h"

/* In milliseconds, rounded down. */
typedef struct {
    int64_t min_ms;
    int64_t max_ms;
    bool nulls;
} needle__time_bounds;

#define NEEDLE__NO_TIMES ((needle__time_bounds){INT64_MAX, INT64_MIN, false})

/* Widens the span by some rows. `column` is NULL where a file lacks it. */
void needle__time_bounds_add(needle__time_bounds *bounds, const needle__settings *settings,
                             const needle__column *column, size_t first, size_t count);

/* Stored: the numbers never change. */
typedef enum {
    NEEDLE__TOTAL_NULL,
    NEEDLE__TOTAL_INTEGER,
    NEEDLE__TOTAL_DECIMAL,
    NEEDLE__TOTAL_REAL,
    NEEDLE__TOTAL_KEY
} needle__covering_value_form;

typedef struct {
    union {
        __int128 integer;
        double real;
        needle__bytes key;
    };
    needle__covering_value_form form;
    int32_t scale;
    size_t room; /* at `key` */
} needle__covering_value;

/* While scanning. Its size is needle__covering_size(), and it starts zeroed, with NEEDLE__NO_TIMES. */
typedef struct {
    needle__time_bounds times;
    needle__covering_value totals[];
} needle__covering;

static inline size_t needle__covering_size(const needle__settings *settings)
{
    return sizeof(needle__covering) + settings->aggregate_count * sizeof(needle__covering_value);
}

/* Adds some rows. `columns` match those of the settings, and are NULL where a file lacks one. Minima and
 * maxima are kept in `arena`. */
needle_status needle__covering_add(const needle__settings *settings, needle__covering *covering,
                                   const needle__column *const *columns, size_t first, size_t count,
                                   needle__arena *arena, needle__buf *scratch, needle_error *err);
void needle__covering_encode(const needle__settings *settings, const needle__covering *covering,
                             needle__buf *out);

/* Makes *into, stored values or empty, cover `more` too. The result may live in `arena`. */
needle_status needle__covering_combine(const needle__settings *settings, needle__bytes *into,
                                       needle__bytes more, needle__arena *arena, needle_error *err);

bool needle__covering_times(needle__bytes *stored, needle__time_bounds *out);

/* `json` is the value as JSON. */
typedef void (*needle__covering_fn)(void *context, const char *name, needle_text json);

/* Visits all but `value_count`. `paths` are those of the settings' columns in the table's schema. */
needle_status needle__covering_visit(const needle__settings *settings, const needle__path *paths,
                                     needle__bytes stored, uint64_t rows, needle__covering_fn visit,
                                     void *context, needle_error *err);

#endif
