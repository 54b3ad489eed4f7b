/* The checksums that a file map keeps of a page's stored bytes. Each checksum covers one extent, which is
 * the least that a reader may fetch: a whole compressed block, or NEEDLE__EXTENT_BYTES of an uncompressed
 * block.
 *
 * A page with a single extent holds its checksum in its own record. The checksums of any other page follow
 * the page's blocks and their states. Each block has the same number of slots, so a checksum's place can
 * be computed. */
#ifndef NEEDLE_PARQUET_MAP_CHECKSUM_H
#define NEEDLE_PARQUET_MAP_CHECKSUM_H

#include "base/buf.h"
#include "parquet/map/map.h"

/* Computes the checksums of a page from its `stored` bytes. `blocks` holds the page's blocks and their
 * states, and the checksums are appended to it. */
needle_status needle__checksums_take(needle__page *page, const uint8_t *stored, needle__buf *blocks,
                                     needle_error *err);

/* Widens the byte range from *start to *end so that it covers whole extents. The range lies in an
 * uncompressed block of `size` bytes. */
static inline void needle__extents_cover(const needle__page *page, size_t size, size_t *start, size_t *end)
{
    if (!(page->flags & NEEDLE__PAGE_CHECKSUMS))
        return;
    size_t rounded = (*end + NEEDLE__EXTENT_BYTES - 1) / NEEDLE__EXTENT_BYTES * NEEDLE__EXTENT_BYTES;
    *start -= *start % NEEDLE__EXTENT_BYTES;
    *end = rounded < size ? rounded : size;
}

static inline const uint32_t *needle__block_checksums(needle__page_ref ref, size_t block)
{
    const needle__page *page = ref.page;
    if (needle__checksum_slots(page) == 0)
        return &page->checksum;
    return (const uint32_t *)(ref.blocks + page->block_count + needle__page_state_slots(page)) +
           block * needle__checksums_a_block(page);
}

/* Checks whole extents, which begin `start` bytes into their block. Returns NEEDLE_ECORRUPT if a checksum
 * differs. */
needle_status needle__checksums_check(needle__page_ref ref, size_t block, size_t start, needle__bytes extents,
                                      needle_error *err);

#endif
