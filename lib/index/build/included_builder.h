/* Sorting included rows within an update's memory, and writing them as its included objects. The rows come
 * from the lake (included_scan.h) or from other included objects (included_merge.h).
 *
 * A sorter holds rows of one schema, so the builder makes a pass over its source for each distinct schema of
 * the included columns. Nearly all lakes have just one. Each thread sorts and writes a range of hashes, which
 * becomes an object. */
#ifndef NEEDLE_INDEX_BUILD_INCLUDED_BUILDER_H
#define NEEDLE_INDEX_BUILD_INCLUDED_BUILDER_H

#include "column/column.h"
#include "index/build/update.h"

typedef struct needle__included_builder needle__included_builder;

typedef struct {
    /* Makes one pass: opens a feeder for each input, and gives it the rows. It may use several threads. */
    needle_status (*feed)(void *context, needle__included_builder *builder, needle_error *err);
    void *context;
    uint64_t rows; /* about how many there are; 0 asks for a single object */
} needle__included_source;

/* Adds the objects to the update's `included`. A source without rows makes none. */
needle_status needle__included_build(needle__update *update, const needle__included_source *source,
                                     needle_error *err);

/* A feeder hands the rows of one input to a builder. One thread at a time may use it. */
typedef struct needle__included_feeder needle__included_feeder;

/* Opens a feeder for batches with at least the included columns of `root`, which must outlive it. *out is
 * NULL if this pass is for another schema. */
needle_status needle__included_feeder_open(needle__included_builder *builder, const needle__field *root,
                                           needle__included_feeder **out, needle_error *err);
void needle__included_feeder_close(needle__included_feeder *feeder); /* accepts NULL */

/* Rows of the next batch that have one key. */
typedef struct {
    uint32_t hash;
    uint32_t file;
    needle__row_range rows; /* in the lake's file */
    size_t first;           /* in the batch */
} needle__included_rows;

/* The first function chooses rows, and the second adds the chosen rows. Each file's rows must be chosen in
 * rising order for each hash. */
needle_status needle__included_feeder_choose(needle__included_feeder *feeder, needle__included_rows chosen,
                                             needle_error *err);
needle_status needle__included_feeder_add(needle__included_feeder *feeder, const needle__column *batch,
                                          needle_error *err);

#endif
