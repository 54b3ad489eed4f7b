/* Shreds one leaf column of a batch into what Parquet stores: entries with repetition and definition
 * levels, and the values of the entries that are not null. */
#ifndef NEEDLE_PARQUET_WRITE_SHRED_H
#define NEEDLE_PARQUET_WRITE_SHRED_H

#include "column/column.h"
#include "parquet/write/plan.h"

/* Values of a physical type, side by side. A boolean takes a byte. */
typedef struct {
    size_t count;
    size_t width; /* 0 for byte arrays, which have count + 1 offsets */
    const uint8_t *data;
    const int32_t *offsets;
} needle__out_values;

static inline needle__bytes needle__out_value(const needle__out_values *values, size_t i)
{
    if (values->width)
        return (needle__bytes){values->data + i * values->width, values->width};
    return (needle__bytes){values->data + values->offsets[i],
                           (size_t)(values->offsets[i + 1] - values->offsets[i])};
}

/* Returns the bytes that the values from `first` up to `end` take when they are encoded as PLAIN. */
static inline size_t needle__out_plain_size(const needle__out_values *values, size_t first, size_t end)
{
    if (values->width || first == end)
        return (end - first) * values->width;
    return (size_t)(values->offsets[end] - values->offsets[first]) + 4 * (end - first);
}

typedef struct {
    needle__buf defs, reps, rows; /* `rows` are uint32 positions in the column reached so far */
} needle__out_entries;

/* {0} is ready for use, and each use reuses its memory. It may borrow from the batch. */
typedef struct {
    size_t entry_count;
    const uint8_t *defs; /* NULL: each entry is a row, and holds a value */
    const uint8_t *reps; /* NULL: each entry is a row */
    needle__out_values values;
    needle__out_entries entries, spare;
    needle__buf data, offsets;
} needle__shredded;

/* Returns NEEDLE_EINVAL for a null in a required field, or for a decimal with too many digits for its
 * type. */
needle_status needle__shred(const needle__out_leaf *leaf, const needle__column *batch, needle__shredded *out,
                            needle_error *err);
void needle__shredded_release(needle__shredded *shredded);

#endif
