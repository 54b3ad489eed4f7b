/* Covering values: the time bounds and the aggregates of one key's rows in one file. They are stored with
 * the key's posting, so that a lookup can give them without reading the file.
 *
 * Their stored forms do not depend on the width of a column. A sum is an exact integer with its scale, or
 * a double, and a minimum or maximum is a canonical key. So files need no new scan when the table's types
 * widen. */
#ifndef NEEDLE_INDEX_FORMAT_COVERING_H
#define NEEDLE_INDEX_FORMAT_COVERING_H

#include "column/column.h"
#include "column/key.h"
#include "index/format/settings.h"
#include "parquet/map/zones.h"

/* Widens the bounds to include `count` rows from `first` on. `column` is NULL if the file lacks the time
 * column. */
void needle__time_bounds_add(needle__time_bounds *bounds, const needle__settings *settings,
                             const needle__column *column, size_t first, size_t count);

/* How an aggregate is held. These numbers are stored, so they never change. */
typedef enum {
    NEEDLE__COVERING_NULL,
    NEEDLE__COVERING_INTEGER,
    NEEDLE__COVERING_DECIMAL,
    NEEDLE__COVERING_REAL,
    NEEDLE__COVERING_KEY
} needle__covering_value_form;

typedef struct {
    union {
        __int128 integer;
        double real;
        needle__bytes key;
    };
    needle__covering_value_form form;
    int32_t scale;
    size_t room; /* the bytes that are allocated at `key` */
} needle__covering_value;

/* Covering values while rows are being added. The struct takes needle__covering_size() bytes, and starts
 * zeroed, with NEEDLE__NO_TIMES as its times. */
typedef struct {
    needle__time_bounds times;
    needle__covering_value values[];
} needle__covering;

static inline size_t needle__covering_size(const needle__settings *settings)
{
    return sizeof(needle__covering) + settings->aggregate_count * sizeof(needle__covering_value);
}

/* Adds `count` rows from `first` on. `columns` has an item for each column of the settings, which is NULL
 * if the file lacks that column. Minima and maxima are kept in `arena`. */
needle_status needle__covering_add(const needle__settings *settings, needle__covering *covering,
                                   const needle__column *const *columns, size_t first, size_t count,
                                   needle__arena *arena, needle__buf *scratch, needle_error *err);
void needle__covering_encode(const needle__settings *settings, const needle__covering *covering,
                             needle__buf *out);

/* Makes *into cover the rows of `more` too. Both are in the stored form, and *into may be empty. The
 * result may live in `arena`. */
needle_status needle__covering_combine(const needle__settings *settings, needle__bytes *into,
                                       needle__bytes more, needle__arena *arena, needle_error *err);

/* Takes the time bounds from the start of stored values. False if they are damaged. */
bool needle__covering_times(needle__bytes *stored, needle__time_bounds *out);

/* Takes the next aggregate from stored values, after their time bounds. False if it is damaged. */
bool needle__covering_decode_value(needle__bytes *in, needle__covering_value *out);

static inline needle_status needle__covering_damaged(needle_error *err)
{
    return needle__fail(err, NEEDLE_ECORRUPT, "the index holds damaged covering values");
}

#endif
