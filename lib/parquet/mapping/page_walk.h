/* Finds the footer of a file, and walks the pages of its column chunks. The errors do not name the file,
 * so the caller must. */
#ifndef NEEDLE_PARQUET_MAPPING_PAGE_WALK_H
#define NEEDLE_PARQUET_MAPPING_PAGE_WALK_H

#include "parquet/mapping/file_reader.h"
#include "parquet/mapping/mapper.h"
#include "parquet/mapping/page_copies.h"
#include "parquet/metadata/footer.h"

/* Reads and parses the footer, which borrows from the reader's tail. *data_end is the file offset at which
 * the footer starts. */
needle_status needle__page_walk_footer(needle__file_reader *reader, needle__arena *arena, needle__footer *out,
                                       uint64_t *data_end, needle_error *err);

typedef struct {
    needle__file_reader *reader;
    needle__mapper *mapper;
    needle__page_copies *copies;
    uint64_t data_end;
    uint64_t horizon; /* the file offset up to which reading ahead is useful */
    bool keep;        /* the pages will be decoded */
} needle__page_walk;

/* Hands each page of a column chunk to the mapper. It goes from page header to page header, because most
 * writers add no page index, and some add a wrong one. */
needle_status needle__page_walk_chunk(const needle__page_walk *walk, const needle__schema *schema,
                                      const needle__row_group *group, size_t leaf, needle_error *err);

#endif
