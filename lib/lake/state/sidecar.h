/* Opens and searches a part's sidecar, which is an index fragment with the file map and the postings of that
 * one Parquet file.
 *
 * The postings are keyed by the lookup key. Where the packing key is another column, they are keyed by both,
 * and the packing key is also a dimension. The table's own dimensions have postings only in the sidecars that
 * were written after they were declared. A remote sidecar is mirrored only in memory, so that an erased key
 * leaves no copy on a reader's disk. */
#ifndef NEEDLE_LAKE_STATE_SIDECAR_H
#define NEEDLE_LAKE_STATE_SIDECAR_H

#include "catalog/table.h"
#include "index/format/fragment.h"
#include "index/format/posting.h"
#include "lake/state/lake.h"
#include "lake/state/sidecar_pool.h"

/* Gives the part's sidecar from the lake's pool, or opens it. Nothing is read from a remote store yet. The
 * caller releases *out. */
needle_status needle__sidecar_acquire(needle_lake *lake, const needle__part *part, needle__sidecar **out,
                                      needle_error *err);

/* Adds the reads that loading will need to a wave, so that many remote sidecars take one round trip. */
void needle__sidecar_want(const needle__sidecar *sidecar, needle__object_wave *wave);
needle_status needle__sidecar_load(needle__sidecar *sidecar, const needle__part *part,
                                   const needle__control *control, needle_error *err);

/* The number of a dimension's table of postings. */
static inline uint32_t needle__sidecar_table(const needle__table_dimension *dimension)
{
    return NEEDLE__TABLE_DIMENSIONS + (uint32_t)dimension->id;
}

/* Finds the rows of a key, masked rows included, in one table of postings of a loaded sidecar. The row ranges
 * live in `arena`. Call needle__object_confirm() on the sidecar's object before you rely on them. */
needle_status needle__sidecar_find(const needle__sidecar *sidecar, size_t table, needle__bytes key,
                                   needle__arena *arena, needle__row_ranges *out,
                                   const needle__control *control, needle_error *err);

/* Finds in that way the rows with a value in an interval, which in a table that is not `sorted` must hold
 * only its `low`. Leaves *out as it is, and sets *indexed to false, if the sidecar lacks the table. */
needle_status needle__sidecar_find_values(const needle__sidecar *sidecar, uint32_t table, bool sorted,
                                          const needle__key_interval *interval, needle__arena *arena,
                                          needle__row_ranges *out, bool *indexed,
                                          const needle__control *control, needle_error *err);

#endif
