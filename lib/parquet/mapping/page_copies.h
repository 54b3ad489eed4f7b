/* Reads the page copies of the interleaved layout. That layout stores a second copy of a row group's
 * pages, ordered so that one read fetches all columns of a key. Each row group has a region of copies, and
 * a footer entry says where each region starts. A region holds, in little-endian order:
 *
 *     head | the leaves in their order here (u32 each) | the size of each copy (u32) | the copies
 *
 * Every leaf has `pages` pages. Sizes and copies are ordered by page, and within a page by leaf. A copy is
 * a page's stored bytes, without the page header.
 *
 * Another program may have rewritten the file and kept the entry, so nothing here is trusted. A copy is
 * used only if it equals the page that the footer leads to. */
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
    bool small_groups; /* the entry names the layout "row-groups", which has no copies */
    bool used;
} needle__page_copies;

/* Reads the footer entry. An entry from a later release is ignored with a warning, because the file is
 * still plain Parquet. */
needle_status needle__page_copies_open(needle__page_copies *copies, const needle__footer *footer,
                                       const needle__file_reader *reader, needle_error *err);

/* Reads a row group's region, which ends at or before `end`. */
needle_status needle__page_copies_load(needle__page_copies *copies, needle__file_reader *reader, size_t group,
                                       size_t leaves, uint64_t end, needle_error *err);

/* Returns the file offset at which lookups should read page `number` of a leaf: that of its copy if the
 * copy equals `stored`, and otherwise `offset`, where the page itself was found. */
uint64_t needle__page_copies_place(needle__page_copies *copies, size_t leaf, size_t number,
                                   needle__bytes stored, uint64_t offset);
void needle__page_copies_release(needle__page_copies *copies);

#endif
