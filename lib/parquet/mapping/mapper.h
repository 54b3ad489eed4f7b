/* The mapper builds a file map (map/map.h) from pages, as a scan meets them or as the writer makes them.
 * For each page it checks the CRC, proves which blocks can be decompressed alone, counts rows and nulls,
 * finds seek points, and computes checksums. */
#ifndef NEEDLE_PARQUET_MAPPING_MAPPER_H
#define NEEDLE_PARQUET_MAPPING_MAPPER_H

#include "parquet/map/map.h"
#include "parquet/mapping/stored_page.h"
#include "parquet/metadata/schema.h"

typedef struct needle__mapper needle__mapper;

/* With `fine`, pages are split into blocks. Without it each page is left as one block, which is enough to
 * read the page from its start. */
needle_status needle__mapper_open(const needle__schema *schema, bool fine, needle__mapper **out,
                                  needle_error *err);
void needle__mapper_close(needle__mapper *mapper);

/* Adds a page. The pages of each leaf must come in order, but pages of different leaves may alternate. */
needle_status needle__mapper_add(needle__mapper *mapper, const needle__stored_page *page, needle_error *err);

/* Ends a leaf's chunk, and checks that it held the row group's `rows`. */
needle_status needle__mapper_end_chunk(needle__mapper *mapper, size_t leaf, uint64_t rows, needle_error *err);

/* Sets NEEDLE__MAP_* flags. */
void needle__mapper_flag(needle__mapper *mapper, uint32_t flags);

/* Returns the map of a leaf's pages so far. It is valid until the next page is added. */
needle__leaf_map needle__mapper_leaf(const needle__mapper *mapper, size_t leaf);

/* Drops the pages of finished row groups to save memory. Only for a caller that will not ask for the whole
 * map. */
void needle__mapper_forget(needle__mapper *mapper);

/* Appends the finished map, whose size is a multiple of 8 bytes. `checksum` is the XXH3 hash of the whole
 * file. */
needle_status needle__mapper_finish(needle__mapper *mapper, uint64_t checksum, needle__buf *out,
                                    needle_error *err);

#endif
