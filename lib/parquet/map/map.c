#include "parquet/map/map.h"

#include "parquet/format/format.h"

enum { SMALL_PAGE = 2048 }; /* so short that a second read would cost more than its spare bytes */

static needle_status damaged(needle_error *err)
{
    return needle__fail(err, NEEDLE_ECORRUPT, "the index's map of this file is damaged");
}

typedef struct {
    needle__map_header header;
    const uint8_t *starts;
    const uint8_t *pages;
    const uint8_t *blocks;
} sections;

/* Moves *map past the sections that every map has. */
static inline needle_status take_sections(needle__bytes *map, sections *out, needle_error *err)
{
    const needle__map_header *header = &out->header;
    if (!needle__bytes_copy(map, &out->header, sizeof out->header))
        return damaged(err);
    if (header->version > NEEDLE__MAP_VERSION)
        return needle__fail(err, NEEDLE_EVERSION,
                            "its file map has version %u, and this release reads up to %d", header->version,
                            NEEDLE__MAP_VERSION);

    const uint8_t *checksum;
    if ((header->version > 1 && !needle__bytes_take(map, sizeof(uint64_t), &checksum)) ||
        !needle__bytes_take(map, ((size_t)header->leaf_count + 2) / 2 * 8, &out->starts) ||
        !needle__bytes_take(map, header->page_count * sizeof(needle__page), &out->pages) ||
        !needle__bytes_take(map, header->block_count * sizeof(needle__block), &out->blocks))
        return damaged(err);
    return NEEDLE_OK;
}

needle_status needle__map_leaf(needle__bytes map, size_t leaf, needle__leaf_map *out, needle_error *err)
{
    sections s;
    NEEDLE__TRY(take_sections(&map, &s, err));
    if (leaf >= s.header.leaf_count)
        return damaged(err);
    uint32_t dictionaries = needle__load32(s.starts);
    uint32_t first = needle__load32(s.starts + leaf * 4), end = needle__load32(s.starts + leaf * 4 + 4);
    if (dictionaries > first || first > end || end > s.header.page_count)
        return damaged(err);

    const needle__page *all = (const needle__page *)s.pages;
    *out = (needle__leaf_map){
        all + first, end - first, all, dictionaries, (const needle__block *)s.blocks, s.header.block_count};
    return NEEDLE_OK;
}

needle_status needle__map_rest(needle__bytes map, needle__bytes *out, needle_error *err)
{
    sections passed;
    *out = map;
    return take_sections(out, &passed, err);
}

uint32_t needle__map_flags(needle__bytes map)
{
    needle__map_header header;
    return needle__bytes_copy(&map, &header, sizeof header) ? header.flags : 0;
}

bool needle__map_has_checksums(needle__bytes map)
{
    needle__map_header header;
    return needle__bytes_copy(&map, &header, sizeof header) && header.version > 1 &&
           map.left >= sizeof(uint64_t);
}

uint64_t needle__map_file_checksum(needle__bytes map)
{
    return needle__map_has_checksums(map) ? needle__load64(map.next + sizeof(needle__map_header)) : 0;
}

size_t needle__map_find_row(const needle__leaf_map *map, uint64_t row)
{
    size_t low = 0, high = map->page_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (map->pages[middle].first_row + map->pages[middle].rows > row)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static needle_status refer(const needle__leaf_map *map, const needle__page *page, needle__page_ref *out,
                           needle_error *err)
{
    size_t slots = page->block_count + needle__page_state_slots(page) + needle__checksum_slots(page);
    if (page->block_count == 0 || page->first_block + slots > map->block_count ||
        page->def_start > page->body || page->body > page->raw_size ||
        page->raw_size > NEEDLE__MAX_PAGE_BYTES || page->stored_size > NEEDLE__MAX_PAGE_BYTES ||
        page->values > page->entries || page->bit_width > 32)
        return damaged(err);
    *out = (needle__page_ref){page, map->blocks + page->first_block};
    return NEEDLE_OK;
}

needle_status needle__map_page(const needle__leaf_map *map, size_t page, needle__page_ref *out,
                               needle_error *err)
{
    return page < map->page_count ? refer(map, &map->pages[page], out, err) : damaged(err);
}

needle_status needle__map_dictionary(const needle__leaf_map *map, const needle__page *user,
                                     needle__page_ref *out, needle_error *err)
{
    if (user->detail >= map->dictionary_count ||
        map->dictionaries[user->detail].encoding != NEEDLE__ENCODING_PLAIN)
        return damaged(err);
    return refer(map, &map->dictionaries[user->detail], out, err);
}

size_t needle__block_search(needle__page_ref ref, size_t member, uint64_t target)
{
    size_t low = 0;
    for (size_t count = ref.page->block_count; count > 1;) {
        size_t half = count / 2;
        /* Both of the next step's candidates, since a map is seldom in the processor's cache. */
        __builtin_prefetch(&ref.blocks[low + half / 2]);
        __builtin_prefetch(&ref.blocks[low + half + half / 2]);
        low += needle__load32((const uint8_t *)&ref.blocks[low + half] + member) <= target ? half : 0;
        count -= half;
    }
    return low;
}

bool needle__page_read_whole(needle__page_ref ref, uint64_t rows)
{
    const needle__page *page = ref.page;
    if (page->flags & NEEDLE__PAGE_CRC) /* which is then the only check of its bytes */
        return true;
    bool whole = rows >= page->rows || page->stored_size <= SMALL_PAGE;
    /* Padding before the first frame is there so that reads start after it. */
    return whole && (page->codec != NEEDLE__CODEC_ZSTD || ref.blocks[0].stored_offset == 0);
}
