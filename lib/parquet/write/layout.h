/* The writer's layouts, which users call modes. A layout decides where row groups, pages and compressed
 * frames end. docs/layouts.md compares them. */
#ifndef NEEDLE_PARQUET_WRITE_LAYOUT_H
#define NEEDLE_PARQUET_WRITE_LAYOUT_H

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

enum {
    NEEDLE__ALIGNMENT = 4096,
    /* The usual limits of a frame. Frames of half this size make a full scan a tenth slower. */
    NEEDLE__SHARED_ROWS = 256,
    NEEDLE__SHARED_BYTES = 8192
};

typedef enum {
    NEEDLE__EVENTS_FLAT = 0, /* rows stay as they are */
    NEEDLE__EVENTS_LIST,
    NEEDLE__EVENTS_JSON
} needle__events_form;

typedef struct {
    const char *name;
    /* A page ends at the first key boundary after it reaches page_entries or page_bytes. With 0, it ends
     * at every key boundary. */
    size_t page_entries;
    size_t level_entries; /* in place of page_entries where a lookup must read levels from the page's start */
    size_t page_bytes;
    /* Keys share a frame while they fit both of these limits. */
    size_t frame_entries, frame_bytes;
    /* If not 0, row groups are small. Each is stored in about `group_bytes`, or in `chunk_bytes` for each
     * leaf column if that is more, because every column of a group has a fixed cost in the footer. */
    size_t group_bytes, chunk_bytes;
    bool keyed;
    bool frames; /* cut pages into ZSTD frames */
    bool aligned;
    bool interleaved;
    bool no_deltas;             /* for readers that lack DELTA_BINARY_PACKED */
    needle__events_form events; /* how the caller folds each key's rows before writing them */
} needle__layout;

/* A small row group has about one page for each column, which the footer describes well enough. */
static inline bool needle__layout_has_page_indexes(const needle__layout *layout)
{
    return layout->group_bytes == 0;
}

/* Finds the layout called `mode`. `zstd` tells whether the codec is ZSTD. Returns NEEDLE_EINVAL for an
 * unknown mode, or for a mode that needs ZSTD when the codec is another. */
needle_status needle__layout_choose(const char *mode, bool zstd, needle__layout *out, needle_error *err);

/* Adapts a layout to the files that are written into somebody's Iceberg table. */
void needle__layout_for_iceberg(needle__layout *layout);

#endif
