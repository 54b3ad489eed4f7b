/* Finds the rows of a damaged part that can still be proved right, which are called *sound*, and reads them.
 *
 * A row is sound if every extent of the file that it is decoded from matches its checksum. The checksums come
 * from the sidecar's file map or, if that is damaged too, from the CRCs of the file's own pages. A row range
 * that cannot be read is halved until the bad rows are known. */
#ifndef NEEDLE_LAKE_MAINTENANCE_SALVAGE_ROWS_H
#define NEEDLE_LAKE_MAINTENANCE_SALVAGE_ROWS_H

#include "column/arrow.h"
#include "lake/maintenance/part_merge.h"
#include "lake/state/sidecar.h"
#include "parquet/scan.h"

/* Rows of the part that can be read together. */
typedef struct {
    const needle__mapped_file *file;
    uint64_t file_start;    /* the number, within the part, of the first row that the map of `file` covers */
    needle__row_range rows; /* numbered within the part */
} needle__sound_rows;

/* The caller sets the first three members. What they point to must outlive this struct. */
typedef struct {
    const needle__pinned *pinned;
    const needle__part *part;
    const needle__rewrite_budget *budget;

    needle__sound_rows *sound; /* in order; masked rows are never among them */
    size_t sound_count, sound_capacity;
    uint64_t row_count;

    needle__arena arena;
    needle__sidecar *sidecar;
    needle__scan *scan;  /* owns the schema if there is no sidecar */
    uint64_t bad_streak; /* rows found bad since the last good one */
    size_t next_sound;
    needle__row_range range; /* what `reading` reads, in the rows of its file */
    needle__batches reading;
} needle__salvage_rows;

/* Finds the sound rows. The caller releases `salvage`, also after a failure. */
needle_status needle__salvage_rows_find(needle__salvage_rows *salvage, needle_error *err);

/* Gives the sound rows, in the table's `stored` columns. They can be read once, and only until `salvage` is
 * released. */
needle__batches needle__salvage_rows_read(needle__salvage_rows *salvage);
void needle__salvage_rows_release(needle__salvage_rows *salvage);

#endif
