/* The file map, which an index keeps for each Parquet file. It says where each page lies and where
 * decoding can start within the page, so that a lookup reads a few rows without the footer. A map is read
 * in place:
 *
 *     header | checksum of the file (u64) | first data page of each leaf, and the end (u32, padded to 8) |
 *     pages | blocks | zones, if it has them (zones.h)
 *
 * Dictionary pages come first, then each leaf's data pages in row order. These terms are used throughout:
 *
 * - The stored bytes of a page are those in the file, without the page header.
 * - Its raw bytes are the uncompressed ones: repetition levels, definition levels, then values.
 * - A block is a stretch of a page that can be read and decompressed alone. The blocks tile the raw bytes.
 * - A chain is a long ZSTD stream that is divided into blocks. Its blocks can be read and checked alone, but
 *   must be decompressed in order, from the first.
 * - A seek point is a place in the raw bytes at which decoding can start.
 * - An extent is the stored bytes that one checksum covers. A map of version 1 has no such checksums.
 *
 * docs/file-map.md gives the reasons for this design. */
#ifndef NEEDLE_PARQUET_MAP_MAP_H
#define NEEDLE_PARQUET_MAP_MAP_H

#include "base/bytes.h"
#include "base/error.h"

enum { NEEDLE__MAP_VERSION = 2 };

enum {
    NEEDLE__RAW_BLOCK_BYTES = 16384, /* of an uncompressed block, and so between its seek points */
    NEEDLE__EXTENT_BYTES = 1024      /* of an uncompressed block that one checksum covers */
};

#define NEEDLE__CHECKSUM_ADVICE                                                                       \
    ", so the file is damaged or is not the one that was indexed; restore it, or if it was replaced " \
    "on purpose, touch it and index again"

enum {
    NEEDLE__MAP_INTERLEAVED = 1, /* the pages that hold one row lie together, so one read should fetch them */
    NEEDLE__MAP_SMALL_GROUPS = 2, /* one request to a store should fetch any columns of a row group */
    NEEDLE__MAP_ZONES = 4
};

typedef struct {
    uint16_t version;
    uint16_t flags;
    uint32_t leaf_count;
    uint32_t page_count;
    uint32_t block_count;
} needle__map_header;

enum {
    NEEDLE__PAGE_V2 = 1,
    NEEDLE__PAGE_CRC = 2, /* in version 1: `checksum` is the CRC-32 from the page header */
    NEEDLE__PAGE_REP_BIT_PACKED = 4,
    NEEDLE__PAGE_DEF_BIT_PACKED = 8,
    NEEDLE__PAGE_POINTS = 16, /* every block has its own seek point; otherwise only the first block's holds */
    NEEDLE__PAGE_STATES = 32, /* a u64 of decoder state for each seek point follows the page's blocks */
    NEEDLE__PAGE_CHECKSUMS = 64, /* its extents have checksums: see checksum.h */
    NEEDLE__PAGE_EXTENTS = 128   /* some block has several extents */
};

typedef struct {
    uint64_t offset;    /* of the stored bytes in the file */
    uint64_t first_row; /* the row of its first entry, which may have begun in the page before */
    uint32_t stored_size;
    uint32_t raw_size;
    uint32_t rows;      /* that have an entry here */
    uint32_t entries;   /* values, nulls and empty lists */
    uint32_t values;    /* entries that are not null */
    uint32_t def_start; /* raw offset of the definition levels */
    uint32_t body;      /* raw offset of the values */
    /* The meaning depends on the encoding. With a dictionary, it is the number of the dictionary page.
     * With DELTA_BINARY_PACKED, it is the values in a miniblock, shifted left by 12, plus the miniblocks
     * in a block. With the other delta encodings, it is the raw offset after the lengths. */
    uint32_t detail;
    uint32_t first_block;
    uint32_t block_count;
    uint32_t checksum; /* if the page has only one extent */
    uint8_t encoding;
    uint8_t codec;
    uint8_t flags;
    uint8_t bit_width; /* of dictionary indices or RLE booleans */
} needle__page;

typedef enum {
    NEEDLE__BLOCK_RAW = 0,      /* uncompressed bytes, which can be read from any offset */
    NEEDLE__BLOCK_SNAPPY = 1,   /* Snappy elements that copy from nothing before them */
    NEEDLE__BLOCK_CODEC = 2,    /* a complete stream of the page's codec, or the start of a chain */
    NEEDLE__BLOCK_CONTINUED = 3 /* more of the ZSTD stream of the block before it */
} needle__block_kind;

enum { NEEDLE__BLOCK_KIND_SHIFT = 30 };

typedef struct {
    uint32_t stored_offset; /* from the page's offset */
    uint32_t size_and_kind; /* stored size, with the kind in the top two bits */
    uint32_t raw_offset;
    /* The block's seek point. `entry` is the first raw offset, at or after raw_offset, where decoding can
     * start. `value` is the number of values before that offset. `row` is the row of the value there,
     * counted from the page's first row. */
    uint32_t entry;
    uint32_t value;
    uint32_t row;
} needle__block;

_Static_assert(sizeof(needle__page) == 64 && sizeof(needle__block) == 24, "these are stored");

typedef struct {
    const needle__page *pages;
    size_t page_count;
    const needle__page *dictionaries;
    size_t dictionary_count;
    const needle__block *blocks;
    size_t block_count;
} needle__leaf_map;

/* A page with its blocks, checked to lie within the map. */
typedef struct {
    const needle__page *page;
    const needle__block *blocks;
} needle__page_ref;

static inline uint32_t needle__block_size(const needle__block *block)
{
    return block->size_and_kind & ((1U << NEEDLE__BLOCK_KIND_SHIFT) - 1);
}

static inline needle__block_kind needle__block_kind_of(const needle__block *block)
{
    return (needle__block_kind)(block->size_and_kind >> NEEDLE__BLOCK_KIND_SHIFT);
}

static inline uint32_t needle__block_end(needle__page_ref ref, size_t block)
{
    return block + 1 < ref.page->block_count ? ref.blocks[block + 1].raw_offset : ref.page->raw_size;
}

static inline bool needle__block_continues(needle__page_ref ref, size_t block)
{
    return block > 0 && block < ref.page->block_count &&
           needle__block_kind_of(&ref.blocks[block]) == NEEDLE__BLOCK_CONTINUED;
}

/* The first and the last block of the chain that a block lies in. A block in no chain is both. */
static inline size_t needle__chain_first(needle__page_ref ref, size_t block)
{
    while (needle__block_continues(ref, block))
        block--;
    return block;
}

static inline size_t needle__chain_last(needle__page_ref ref, size_t block)
{
    while (needle__block_continues(ref, block + 1))
        block++;
    return block;
}

/* Returns the room that the decoder states of `blocks` seek points take, in units of
 * sizeof(needle__block). */
static inline size_t needle__state_slots(size_t blocks)
{
    return (blocks + 2) / 3;
}

static inline size_t needle__page_state_slots(const needle__page *page)
{
    return page->flags & NEEDLE__PAGE_STATES ? needle__state_slots(page->block_count) : 0;
}

static inline size_t needle__checksums_a_block(const needle__page *page)
{
    return page->flags & NEEDLE__PAGE_EXTENTS ? NEEDLE__RAW_BLOCK_BYTES / NEEDLE__EXTENT_BYTES : 1;
}

/* Returns the room that a page's checksums take after its states, in units of sizeof(needle__block). */
static inline size_t needle__checksum_slots(const needle__page *page)
{
    size_t count = page->block_count * needle__checksums_a_block(page);
    if (!(page->flags & NEEDLE__PAGE_CHECKSUMS) || count == 1)
        return 0;
    return (count * sizeof(uint32_t) + sizeof(needle__block) - 1) / sizeof(needle__block);
}

static inline uint64_t needle__block_state(needle__page_ref ref, size_t block)
{
    if (!(ref.page->flags & NEEDLE__PAGE_STATES))
        return 0;
    return needle__load64((const uint8_t *)(ref.blocks + ref.page->block_count) + block * sizeof(uint64_t));
}

needle_status needle__map_leaf(needle__bytes map, size_t leaf, needle__leaf_map *out, needle_error *err);

/* Gives what follows the map's blocks. */
needle_status needle__map_rest(needle__bytes map, needle__bytes *out, needle_error *err);

uint32_t needle__map_flags(needle__bytes map);
bool needle__map_has_checksums(needle__bytes map);
uint64_t needle__map_file_checksum(needle__bytes map); /* XXH3 of all the file's bytes; 0 without checksums */

/* Returns the first page that has an entry of `row` or of a later row, or page_count if there is none. */
size_t needle__map_find_row(const needle__leaf_map *map, uint64_t row);

needle_status needle__map_page(const needle__leaf_map *map, size_t page, needle__page_ref *out,
                               needle_error *err);

/* Finds the dictionary page of the data page `user`. */
needle_status needle__map_dictionary(const needle__leaf_map *map, const needle__page *user,
                                     needle__page_ref *out, needle_error *err);

/* Returns the last block whose field at byte offset `member` is at most `target`, or else the first block.
 * The page must have a block. */
size_t needle__block_search(needle__page_ref ref, size_t member, uint64_t target);
#define NEEDLE__BLOCK_SEARCH(ref, member, target) \
    needle__block_search((ref), offsetof(needle__block, member), (target))

/* Whether a read of `rows` of the page's rows should fetch all the page's stored bytes. */
bool needle__page_read_whole(needle__page_ref ref, uint64_t rows);

#endif
