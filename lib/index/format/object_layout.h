/* The stored form of an index object: a header, sections, the list of sections, a footer, and then a
 * checksum for each page of 4 KiB. docs/index-format.md describes it byte by byte. */
#ifndef NEEDLE_INDEX_FORMAT_OBJECT_LAYOUT_H
#define NEEDLE_INDEX_FORMAT_OBJECT_LAYOUT_H

#include "base/hash.h"

#define NEEDLE__OBJECT_MAGIC "NEEDLEIX"

enum { NEEDLE__INDEX_VERSION = 2, NEEDLE__OBJECT_PAGE = 4096, NEEDLE__SECTION_REQUIRED = 1 };

/* These numbers are stored, so they never change. */
typedef enum {
    NEEDLE__SECTION_BLOCKS = 1,
    NEEDLE__SECTION_DIRECTORY = 2,
    NEEDLE__SECTION_MAPS = 3,
    NEEDLE__SECTION_NAMES = 4,
    NEEDLE__SECTION_SCHEMAS = 5,
    NEEDLE__SECTION_FILES = 6,
    NEEDLE__SECTION_TABLE = 7,
    NEEDLE__SECTION_DATA = 8,
    NEEDLE__SECTION_MEMO = 9,
    NEEDLE__SECTION_MASKS = 10,
    NEEDLE__SECTION_MARKS = 11,
    NEEDLE__SECTION_FORGOTTEN = 12,
    NEEDLE__SECTION_CHECKPOINT = 13,
    NEEDLE__SECTION_PLAN = 14,
    NEEDLE__SECTION_SHARE = 15,
    NEEDLE__SECTION_INCLUDED_ROWS = 16,
    NEEDLE__SECTION_INCLUDED_DIRECTORIES = 17,
    NEEDLE__SECTION_SEGMENTS = 18,
    NEEDLE__SECTION_LAST = NEEDLE__SECTION_SEGMENTS
} needle__section_kind;

typedef struct {
    uint16_t kind;
    uint16_t flags;
    uint32_t number; /* tells sections of one kind apart */
    uint64_t offset; /* a multiple of 8 */
    uint64_t size;
    uint64_t count; /* of items; the kind says which */
} needle__section;

typedef struct {
    char magic[8];
    uint64_t version;
} needle__object_header;

typedef struct {
    uint64_t sections_offset;
    uint64_t section_count;
    uint64_t id;
} needle__object_footer;

/* The checksum of the page with this number. It is never 0, because in a mirror 0 means that the page is
 * absent. */
static inline uint64_t needle__page_checksum(const uint8_t *page, size_t size, uint64_t number)
{
    return (needle__hash(page, size, 0) + number * 0x9e3779b97f4a7c15ULL) | 1;
}

/* A place in an index object, in bytes. Those bytes may not have been fetched or checked yet. */
typedef struct {
    uint64_t offset;
    uint64_t size;
} needle__span;

#endif
