/* Places encoded column chunks in the file. It writes their page headers, padding, page indexes and page
 * copies, and hands each page to the mapper. */
#ifndef NEEDLE_PARQUET_WRITE_PLACE_H
#define NEEDLE_PARQUET_WRITE_PLACE_H

#include "base/hash.h"
#include "parquet/mapping/mapper.h"
#include "parquet/write/metadata.h"
#include "parquet/write/options.h"
#include "store/store.h"

/* Set the first group of fields and zero the rest. */
typedef struct {
    const needle__file_options *opts;
    const needle__out_plan *plan;
    needle__upload *upload;
    needle__mapper *mapper; /* NULL if no file map is built */
    XXH3_state_t *checksum; /* of the file so far, if there is a map */

    uint64_t size; /* of the file so far */
    uint64_t rows, groups, pages, frames;
    needle__emitter emitter;
    needle__buf pending; /* the end of the file, which the upload has not had yet */
    needle__buf header, padded, frame_list, locations, copy_offsets;
    /* Page indexes wait here, so that they can lie together before the footer. */
    needle__buf column_indexes, offset_indexes;
} needle__placer;

needle_status needle__place_bytes(needle__placer *p, const void *data, size_t size, needle_error *err);

/* Writes one chunk for each leaf, and fills in `group`, whose `rows` and `columns` the caller has set. The
 * offsets of the group's page indexes stay relative until needle__place_indexes(). */
needle_status needle__place_group(needle__placer *p, const needle__out_chunk *chunks,
                                  needle__out_group *group, needle_error *err);

/* Writes the waiting page indexes, which are those of `groups`. */
needle_status needle__place_indexes(needle__placer *p, needle__out_group *groups, size_t count,
                                    needle_error *err);

needle_status needle__place_flush(needle__placer *p, needle_error *err);
void needle__placer_release(needle__placer *p); /* does not release the upload or the mapper */

#endif
