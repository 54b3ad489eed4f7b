/* Decodes the repetition and definition levels of a page, row by row. Each pair of levels describes one
 * entry, which is a value, a null or an empty list. */
#ifndef NEEDLE_PARQUET_ENCODING_LEVELS_H
#define NEEDLE_PARQUET_ENCODING_LEVELS_H

#include "parquet/encoding/hybrid.h"
#include "parquet/metadata/schema.h"

typedef struct {
    needle__buf bytes; /* a copy, so that the page's window is free to move on to the values */
    needle__window window;
    needle__hybrid hybrid;
} needle__level_stream;

/* {0} is an idle decoder. It keeps its buffers from page to page. */
typedef struct {
    const needle__leaf *leaf;
    const needle__page *page;
    bool has_def; /* false if every entry is a value */
    needle__level_stream rep;
    needle__level_stream def;
    size_t row; /* the position, counted within the page */
    size_t entry;
    size_t value;
    size_t ahead_next; /* repetition levels decoded past the position */
    size_t ahead_count;
    uint32_t ahead[256];
} needle__levels;

/* Decoded levels, one byte each. `rep` stays empty for a leaf that does not repeat. */
typedef struct {
    needle__buf rep;
    needle__buf def;
} needle__level_lists;

/* Whether decoding the page needs any of its level bytes. */
static inline bool needle__levels_needed(const needle__leaf *leaf, const needle__page *page)
{
    return leaf->max_rep > 0 || page->values < page->entries;
}

needle_status needle__levels_open(needle__levels *levels, const needle__leaf *leaf, const needle__page *page,
                                  needle__window *window, needle_error *err);
void needle__levels_release(needle__levels *levels);

/* Moves past the page's entries for the next `rows` rows, and appends their levels to `out` unless `out`
 * is NULL. */
needle_status needle__levels_advance(needle__levels *levels, size_t rows, needle__level_lists *out,
                                     needle_error *err);

#endif
