/* Cuts sorted rows into the small row groups of the layout "row-groups", and encodes those in parallel. A
 * group ends between keys. Its stored size is known only once it is encoded, so the cuts are placed by how
 * well the rows before them compressed. */
#ifndef NEEDLE_PARQUET_WRITE_SMALL_GROUPS_H
#define NEEDLE_PARQUET_WRITE_SMALL_GROUPS_H

#include "parquet/write/chunk.h"
#include "parquet/write/options.h"

typedef struct {
    size_t first_key, end_key;
    size_t first_row, rows;
    needle__out_chunk *chunks; /* one for each leaf */
} needle__small_group;

/* Set the first group of fields and zero the rest. */
typedef struct {
    const needle__file_options *opts;
    const needle__out_plan *plan;
    needle__out_worker *workers; /* opts->threads of them */

    needle__small_group *items;
    size_t count, capacity;
    size_t column_bytes; /* of the rows that are likely to fill one group; 0 until a group is encoded */
} needle__small_groups;

/* Encodes the first of `rows` as one or more groups, in place of the groups of the call before. Unless `last`
 * is set, it may leave out rows at the end that would not fill a group. */
needle_status needle__small_groups_encode(needle__small_groups *groups, const needle__out_rows *rows,
                                          bool last, needle_error *err);
void needle__small_groups_release(needle__small_groups *groups);

#endif
