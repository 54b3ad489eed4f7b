/* Splits a page into blocks that can each be decompressed alone. Compressors usually work in independent
 * blocks, but the formats do not promise it, so each split is proved by decompressing the block alone. */
#ifndef NEEDLE_PARQUET_MAPPING_SPLIT_H
#define NEEDLE_PARQUET_MAPPING_SPLIT_H

#include "parquet/mapping/stored_page.h"
#include "parquet/page/codec.h"
#include "parquet/page/window.h"

/* {0} is an idle splitter. It keeps its buffers from page to page. */
typedef struct {
    needle__buf blocks; /* of needle__block, with no seek points yet */
    needle__buf raw;
    needle__decompressor decompressor;
} needle__splitter;

/* Describes a page as a single block. The uncompressed levels of a v2 page come before that block. */
needle_status needle__split_coarse(needle__splitter *s, const needle__stored_page *page, needle_error *err);

/* Splits a page as finely as the page allows, and points *raw at all its uncompressed bytes. */
needle_status needle__split_fine(needle__splitter *s, const needle__stored_page *page, const uint8_t **raw,
                                 needle_error *err);

void needle__splitter_release(needle__splitter *s);

#endif
