/* Making the directory of a segment of included rows. format/included.h describes it. */
#ifndef NEEDLE_INDEX_BUILD_SEGMENT_DIRECTORY_H
#define NEEDLE_INDEX_BUILD_SEGMENT_DIRECTORY_H

#include "index/format/included.h"

enum { NEEDLE__DIRECTORY_RANGES = 256 }; /* the most row ranges of one posting */

/* {0} is an empty directory. A failed allocation shows when it is finished. */
typedef struct {
    uint64_t rows;
    uint32_t first_hash;
    uint32_t hash; /* of the last row */
    uint32_t file; /* of the last row */
    needle__buf entries, buckets;
    uint64_t entry_count;
    uint64_t entry_row;    /* the first row of the open entry */
    needle__buf postings;  /* of the open entry */
    uint32_t posting_file; /* of the last of those */
    needle__buf body;
    size_t range_count;
    needle__row_range row_ranges[NEEDLE__DIRECTORY_RANGES]; /* of the open posting */
} needle__segment_directory;

/* Notes where the segment's next row comes from. Rows come in order of hash and file. */
void needle__segment_directory_add(needle__segment_directory *directory, uint32_t hash, uint32_t file,
                                   uint64_t row);

/* Completes `entries` and `buckets` after the last row, and sets the record's rows, hashes and sizes of
 * spans. */
needle_status needle__segment_directory_finish(needle__segment_directory *directory,
                                               needle__segment_record *record, needle_error *err);

void needle__segment_directory_release(needle__segment_directory *directory); /* leaves it empty */

#endif
