#include "parquet/write/layout.h"

#include <string.h>

#include "base/memory.h"

#define LARGE_PAGES .page_entries = 20000, .level_entries = 20000, .page_bytes = 1 << 20
#define SMALL_PAGES .page_entries = 1024, .level_entries = 1024, .page_bytes = 16 << 10
#define SMALL_FRAMES .frames = true, .frame_entries = NEEDLE__SHARED_ROWS, .frame_bytes = NEEDLE__SHARED_BYTES
#define FRAMED_PAGES .page_entries = 20000, .level_entries = 8192, .page_bytes = 1 << 20, SMALL_FRAMES
#define LARGE_FRAMES .frames = true, .frame_entries = 8192, .frame_bytes = 64 << 10

static const needle__layout layouts[] = {
    {"plain", LARGE_PAGES},
    {"sorted", SMALL_PAGES, .keyed = true},
    {"zstd-frames", FRAMED_PAGES, .keyed = true},
    {"row-groups", LARGE_PAGES, LARGE_FRAMES, .keyed = true, .group_bytes = 640 << 10,
     .chunk_bytes = 8 << 10},
    {"one-page-per-key", .keyed = true},
    {"aligned", LARGE_PAGES, SMALL_FRAMES, .keyed = true, .aligned = true},
    {"interleaved", .keyed = true, .interleaved = true},
    {"cogrouped", FRAMED_PAGES, .keyed = true, .events = NEEDLE__EVENTS_LIST},
    {"blob", FRAMED_PAGES, .keyed = true, .events = NEEDLE__EVENTS_JSON},
};

needle_status needle__layout_choose(const char *mode, bool zstd, needle__layout *out, needle_error *err)
{
    for (size_t i = 0; i < NEEDLE__COUNT(layouts); i++) {
        if (strcmp(mode, layouts[i].name) != 0)
            continue;
        *out = layouts[i];
        if (out->group_bytes > 0)
            out->frames = zstd;
        if (zstd || !out->frames)
            return NEEDLE_OK;
        if (out->events == NEEDLE__EVENTS_FLAT)
            return needle__fail(err, NEEDLE_EINVAL,
                                "mode %s needs the zstd codec; with another one, use mode sorted", mode);
        *out = (needle__layout){out->name, SMALL_PAGES, .keyed = true, .events = out->events};
        return NEEDLE_OK;
    }
    return needle__fail(err, NEEDLE_EINVAL,
                        "unknown mode \"%s\"; use sorted, zstd-frames, row-groups, one-page-per-key, "
                        "aligned, interleaved, cogrouped or blob",
                        mode);
}

/* Such a table is rewritten for its lookups, so its frames are small. A lookup then decompresses about half
 * as much, and the files are about 5% larger. */
void needle__layout_for_iceberg(needle__layout *layout)
{
    enum { FRAME_BYTES = 12 << 10 };
    layout->no_deltas = true; /* Iceberg's vectorized reader lacked them before release 1.10 */
    if (layout->frames)
        layout->frame_bytes = NEEDLE__MIN(layout->frame_bytes, FRAME_BYTES);
}
