/* The state of a sweep, which sweep.h explains. */
#ifndef NEEDLE_QUERY_SWEEP_SWEEP_STATE_H
#define NEEDLE_QUERY_SWEEP_SWEEP_STATE_H

#include "query/query_internal.h"
#include "sort/row_spill.h"

/* The decoded bytes at which the pass hands over a batch, and the most that one of its units should have. */
enum { NEEDLE__SWEEP_BYTES = 64 << 20 };

/* Consecutive units of a spilled sweep, whose rows come back into memory together. */
typedef struct {
    size_t end_unit;
    uint32_t rows;      /* written so far */
    uint64_t bytes;     /* written so far */
    needle__buf chunks; /* two uint64 for each batch of the pass: where its rows start and end in the file */
} needle__portion;

typedef struct needle__sweep {
    size_t first_unit;
    size_t end_unit;
    /* For each unit, and one more: where its rows begin in `places`. A unit that the sweep leaves out has
     * none there. NULL if the sweep leaves out all its units. */
    uint32_t *starts;
    uint32_t *places; /* for each row of each unit: its position among the rows of the pass, or in `rows` */

    needle_query *pass;
    needle__answer **payers; /* for each answer of the pass: the first key that needs its file */
    bool reading;            /* the pass has not ended */
    uint32_t rows_read;
    needle__column rows;      /* all rows of the pass, or those of the portion at hand */
    uint64_t row_bytes;       /* the average in `rows` */
    needle__buf slice_places; /* scratch */

    needle__row_spill spill;
    needle__portion *portions; /* NULL unless the sweep is spilled */
    size_t portion_count;
    size_t next_portion;

    /* If not 0, spilling has failed, and each later sweep takes at most this many rows, to fit in memory. */
    uint64_t most_rows;
} needle__sweep;

static inline uint32_t needle__sweep_start(const needle__sweep *sweep, size_t unit)
{
    return sweep->starts[unit - sweep->first_unit];
}

/* Whether a unit's rows come from the sweep, so that it needs no bytes of its own. */
static inline bool needle__sweep_holds(const needle_query *q, size_t unit)
{
    const needle__sweep *sweep = q->sweep;
    return sweep && sweep->starts && unit >= sweep->first_unit && unit < sweep->end_unit &&
           needle__sweep_start(sweep, unit) < needle__sweep_start(sweep, unit + 1);
}

#endif
