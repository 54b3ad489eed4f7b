/* Cutting a page into blocks that can each be read alone. That encoders work in independent blocks is a
 * habit, not a promise of the format, so each cut is proved by decompressing the block alone. */
#ifndef NEEDLE_PARQUET_MAPPING_SPLIT_H
#define NEEDLE_PARQUET_MAPPING_SPLIT_H

#include "parquet/mapping/stored_page.h"
#include "parquet/page/codec.h"
#include "parquet/page/window.h"

/* {0} is idle. It keeps its buffers from page to page. */
typedef struct {
    needle__buf blocks; /* of needle__block, with no seek points yet */
    needle__buf raw;
    needle__decompressor decompressor;
} needle__splitter;

/* Describes a page as one block, after the uncompressed levels of a v2 page. */
needle_status needle__split_coarse(needle__splitter *s, const needle__stored_page *page, needle_error *err);

/* Cuts it as finely as it allows, and points *raw at all its uncompressed bytes. */
needle_status needle__split_fine(needle__splitter *s, const needle__stored_page *page, const uint8_t **raw,
                                 needle_error *err);

void needle__splitter_release(needle__splitter *s);

#endif
