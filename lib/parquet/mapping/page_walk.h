/* Finding the footer and the pages of a file. Errors leave it to the caller to name the file. */
#ifndef NEEDLE_PARQUET_MAPPING_PAGE_WALK_H
#define NEEDLE_PARQUET_MAPPING_PAGE_WALK_H

#include "parquet/mapping/file_reader.h"
#include "parquet/mapping/mapper.h"
#include "parquet/mapping/page_copies.h"
#include "parquet/metadata/footer.h"

/* The footer borrows from the reader's tail. *data_end is where it starts. */
needle_status needle__page_walk_footer(needle__file_reader *reader, needle__arena *arena, needle__footer *out,
                                       uint64_t *data_end, needle_error *err);

typedef struct {
    needle__file_reader *reader;
    needle__mapper *mapper;
    needle__page_copies *copies;
    uint64_t data_end;
    uint64_t horizon; /* how far reading ahead is of use */
    bool keep;        /* the pages will be decoded */
} needle__page_walk;

/* Hands each page of a chunk to the mapper. Most writers add no page index, and some a wrong one, so it goes
 * from header to header. */
needle_status needle__page_walk_chunk(const needle__page_walk *walk, const needle__schema *schema,
                                      const needle__row_group *group, size_t leaf, needle_error *err);

#endif
