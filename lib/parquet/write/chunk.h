/* Encodes one column of a row group into pages, in memory. Columns can be encoded in parallel, because an
 * encoded chunk does not yet know its place in the file. A frame is a part of a page that is compressed on
 * its own, and "plain" bytes are those of a page before compression. */
#ifndef NEEDLE_PARQUET_WRITE_CHUNK_H
#define NEEDLE_PARQUET_WRITE_CHUNK_H

#include "parquet/write/bounds.h"
#include "parquet/write/compress.h"
#include "parquet/write/dictionary.h"
#include "parquet/write/layout.h"
#include "parquet/write/thrift.h"

/* The rows of a row group. A page or a frame should end only where a key ends. */
typedef struct {
    const needle__column *batch;
    const uint32_t *ends; /* the row after each key; with no key, only the batch's length */
    size_t end_count;
    const needle__layout *layout;
    bool allow_split; /* may use BYTE_STREAM_SPLIT */
    bool keep_plain;
} needle__out_rows;

typedef struct {
    uint32_t stored_size, plain_size;
} needle__out_frame;

typedef struct {
    uint32_t rows; /* 0 for the dictionary page */
    uint32_t entries;
    uint32_t nulls;
    uint32_t stored_size, plain_size;
    uint32_t frame_count;
    needle__out_bounds bounds;
} needle__out_page;

/* {0} is ready for use, and each use reuses its memory. Pages lie in order in each array and buffer. */
typedef struct {
    needle__encoding encoding; /* of the data pages */
    needle__out_page *pages;
    size_t page_count, page_capacity;
    needle__out_frame *frames;
    size_t frame_count, frame_capacity;
    needle__buf stored;
    needle__buf plain;        /* empty unless keep_plain */
    needle__buf column_index; /* encoded; empty if the chunk can have none */
    uint64_t entries, nulls;
    bool bounded;
    needle__out_bound min, max;
} needle__out_chunk;

/* The scratch state of one thread. Set `compressor` and zero the rest. */
typedef struct {
    needle__compressor compressor;
    needle__emitter emitter;
    needle__shredded shredded;
    needle__out_dictionary dictionary;
    needle__buf value_cuts; /* the values of a page at which frames should start */
    needle__buf byte_cuts;  /* the same cuts, as byte offsets in the encoded page */
    needle__buf seen, scratch;
    size_t stubborn_frames; /* consecutive frames that compression did not shrink enough */
    size_t block_fill;      /* encoded bytes that are likely to compress to one aligned block */
} needle__out_worker;

needle_status needle__out_chunk_encode(const needle__out_rows *rows, const needle__out_leaf *leaf,
                                       needle__out_worker *worker, needle__out_chunk *out, needle_error *err);
void needle__out_chunk_release(needle__out_chunk *chunk);
void needle__out_worker_release(needle__out_worker *worker);

/* The functions below are the steps of needle__out_chunk_encode(). They work on the worker's shredded
 * column. */

/* Chooses the chunk's encoding. If it chooses a dictionary, it leaves the worker's dictionary built. */
needle_status needle__out_choose_encoding(const needle__out_rows *rows, const needle__out_leaf *leaf,
                                          needle__out_worker *worker, needle__encoding *out,
                                          needle_error *err);

/* Compresses the page that starts at `start` of chunk->plain, cutting it at some of the worker's byte_cuts.
 * The bytes before `levels_end` get a frame of their own. */
needle_status needle__out_frames(const needle__layout *layout, needle__out_worker *worker, size_t start,
                                 size_t levels_end, needle__out_chunk *chunk, needle_error *err);

/* Fills in the chunk's totals, bounds and column index from its pages. */
void needle__out_statistics(const needle__layout *layout, const needle__out_leaf *leaf,
                            needle__out_worker *worker, needle__out_chunk *chunk);

/* The size in bytes below which frames are not cut, because each frame costs a header and an entry in the
 * index. */
enum { NEEDLE__FRAME_MIN = 256 };

#endif
