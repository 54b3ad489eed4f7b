/* Finding the rows of a damaged part that can still be proved right, and reading them.
 *
 * A row is right if every piece of the file that it is decoded from passes its check. The checksums come from
 * the side object's file map, or if that is damaged too, from the CRCs of the file's own pages. A stretch of
 * rows that cannot be read is halved until the bad rows are known. */
#ifndef NEEDLE_LAKE_MAINTENANCE_SALVAGE_ROWS_H
#define NEEDLE_LAKE_MAINTENANCE_SALVAGE_ROWS_H

#include "column/arrow.h"
#include "lake/maintenance/part_merge.h"
#include "lake/state/sidecar.h"
#include "parquet/scan.h"

/* Rows of the part that can be read together. */
typedef struct {
    const needle__mapped_file *file;
    uint64_t file_start;    /* the part's row that is the first in the map of `file` */
    needle__row_range rows; /* of the part */
} needle__sound_rows;

/* The caller sets the first three members, which must outlive it. */
typedef struct {
    const needle__pinned *pinned;
    const needle__part *part;
    const needle__rewrite_budget *budget;

    needle__sound_rows *sound; /* in order; masked rows are never among them */
    size_t sound_count, sound_capacity;
    uint64_t row_count;

    needle__arena arena;
    needle__sidecar *sidecar;
    needle__scan *scan;  /* owns the schema if there is no side */
    uint64_t bad_streak; /* rows found bad since the last good one */
    size_t next_sound;
    needle__row_range range; /* what `reading` reads, in the rows of its file */
    needle__batches reading;
} needle__salvage_rows;

/* The caller releases the triage, also after a failure. */
needle_status needle__salvage_rows_find(needle__salvage_rows *salvage, needle_error *err);

/* The sound rows, as the table's `stored`. They can be read once, while the triage lasts. */
needle__batches needle__salvage_rows_read(needle__salvage_rows *salvage);
void needle__salvage_rows_release(needle__salvage_rows *salvage);

#endif
