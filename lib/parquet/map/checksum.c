#include "parquet/map/checksum.h"

#include <assert.h>

#include "base/hash.h"
#include "base/memory.h"

static uint32_t checksum_of(const uint8_t *extent, size_t size)
{
    return (uint32_t)needle__hash(extent, size, 0);
}

static size_t extent_size(const needle__block *block)
{
    return needle__block_kind_of(block) == NEEDLE__BLOCK_RAW ? NEEDLE__EXTENT_BYTES
                                                             : needle__block_size(block);
}

needle_status needle__checksums_take(needle__page *page, const uint8_t *stored, needle__buf *blocks,
                                     needle_error *err)
{
    const needle__block *list = (const needle__block *)blocks->data;
    page->flags |= NEEDLE__PAGE_CHECKSUMS;
    for (size_t b = 0; b < page->block_count; b++) {
        if (needle__block_size(&list[b]) > extent_size(&list[b]))
            page->flags |= NEEDLE__PAGE_EXTENTS;
    }
    if (needle__checksum_slots(page) == 0) {
        page->checksum = checksum_of(stored + list->stored_offset, needle__block_size(list));
        return NEEDLE_OK;
    }

    size_t first = blocks->size;
    if (!needle__buf_zeros(blocks, needle__checksum_slots(page) * sizeof(needle__block)))
        return needle__no_memory(err);
    list = (const needle__block *)blocks->data;
    for (size_t b = 0; b < page->block_count; b++) {
        uint32_t *sums = (uint32_t *)(blocks->data + first) + b * needle__checksums_a_block(page);
        size_t size = needle__block_size(&list[b]), step = extent_size(&list[b]);
        assert(size <= step * needle__checksums_a_block(page));
        for (size_t at = 0; at < size; at += step)
            *sums++ = checksum_of(stored + list[b].stored_offset + at, NEEDLE__MIN(size - at, step));
    }
    return NEEDLE_OK;
}

needle_status needle__checksums_check(needle__page_ref ref, size_t block, size_t start, needle__bytes extents,
                                      needle_error *err)
{
    const needle__page *page = ref.page;
    const uint32_t *sums = needle__block_checksums(ref, block);
    size_t step = extent_size(&ref.blocks[block]), number = start / NEEDLE__EXTENT_BYTES;
    for (size_t at = 0; at < extents.left; at += step, number++) {
        if (step == 0 || number >= needle__checksums_a_block(page))
            return needle__fail(err, NEEDLE_ECORRUPT, "the index's map of it is damaged");
        if (checksum_of(extents.next + at, NEEDLE__MIN(extents.left - at, step)) != sums[number])
            return needle__fail(err, NEEDLE_ECORRUPT, "its checksum does not match" NEEDLE__CHECKSUM_ADVICE);
    }
    return NEEDLE_OK;
}
