/* Telling whether the rows of one Parquet file are also in another, by the hashes of a few of them. A row's
 * hash does not depend on the order of its columns, on columns that are null, or on the widths of numbers. */
#ifndef NEEDLE_INDEX_FOLLOW_ROW_SAMPLE_H
#define NEEDLE_INDEX_FOLLOW_ROW_SAMPLE_H

#include "index/build/fragment_builder.h"

enum { NEEDLE__SAMPLE_ROWS = 16 };

/* The smallest hashes among a file's first rows, in ascending order. */
typedef struct {
    uint64_t hashes[NEEDLE__SAMPLE_ROWS];
    size_t count;
    uint64_t rows_read;
    bool repeats;   /* the file has one of these rows twice, so that another file may have it by chance */
    uint32_t found; /* a bit for each hash that any search has found */
    uint32_t hit;   /* the same for the last search alone */
} needle__row_sample;

/* Reads at least `rows` rows, if the file has so many. */
needle_status needle__row_sample_take(const needle__job *job, const needle__source_file *file, uint64_t rows,
                                      needle__row_sample *out, needle_error *err);

/* The rows of some samples, which must outlive it. */
typedef struct {
    struct needle__sought_row *rows; /* by hash; the caller frees them */
    size_t count;
} needle__row_search;

/* Clears `hit` of each sample. */
needle_status needle__row_search_init(needle__row_search *search, needle__row_sample *const *samples,
                                      size_t count, needle_error *err);

/* Reads all rows of the file, and sets `found` and `hit` of the samples. Call it once. */
needle_status needle__row_search_mark(needle__row_search *search, const needle__job *job,
                                      const needle__source_file *file, needle_error *err);

/* Tells whether the file has a row of any sample but `own`, and changes nothing. */
needle_status needle__row_search_any(const needle__row_search *search, const needle__job *job,
                                     const needle__source_file *file, const needle__row_sample *own,
                                     bool *out, needle_error *err);

/* `bits` is the sample's `found` or `hit`. */
static inline bool needle__row_sample_is_all(const needle__row_sample *sample, uint32_t bits)
{
    return sample->count > 0 && bits == (1U << sample->count) - 1;
}

#endif
