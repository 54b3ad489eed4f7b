/* The second copy of a row group's pages that the interleaved layout keeps, so that one read fetches a key.
 * The footer entry names where each row group's region starts. A region holds, in little-endian order:
 *
 *     head | the leaves in their order here (u32 each) | the size of each copy (u32) | the copies
 *
 * Every leaf has `pages` pages. Sizes and copies run page by page, and within that leaf by leaf. A copy is a
 * page's stored bytes, without its header.
 *
 * Another program may have rewritten the file and kept the entry, so nothing here is trusted: a copy is used
 * only if it equals the page that the footer leads to. */
#ifndef NEEDLE_PARQUET_MAPPING_PAGE_COPIES_H
#define NEEDLE_PARQUET_MAPPING_PAGE_COPIES_H

#include "parquet/mapping/file_reader.h"
#include "parquet/metadata/footer.h"

#define NEEDLE__LAYOUT_ENTRY "needle.layout"

enum { NEEDLE__LAYOUT_VERSION = 1, NEEDLE__COPIES_MAGIC = 0x3150434e /* "NCP1" */ };

typedef struct {
    uint32_t magic;
    uint32_t leaves;
    uint32_t pages;
} needle__page_copies_head;

/* {0} has no copies. */
typedef struct {
    uint64_t *starts; /* one for each row group, or NULL */
    needle__page_copies_head head;
    struct needle__copy *items; /* of the current row group, page by page, in the order of the leaves */
    size_t count;
    bool used;
} needle__page_copies;

/* Reads the footer entry. One from a later release is left alone, with a warning: the file is still plain
 * Parquet. */
needle_status needle__page_copies_open(needle__page_copies *copies, const needle__footer *footer,
                                       const needle__file_reader *reader, needle_error *err);

/* Reads a row group's region, which ends at or before `end`. */
needle_status needle__page_copies_load(needle__page_copies *copies, needle__file_reader *reader, size_t group,
                                       size_t leaves, uint64_t end, needle_error *err);

/* Where lookups should read a leaf's page `number`, which was found at `offset`. */
uint64_t needle__page_copies_place(needle__page_copies *copies, size_t leaf, size_t number,
                                   needle__bytes stored, uint64_t offset);
void needle__page_copies_release(needle__page_copies *copies);

#endif
