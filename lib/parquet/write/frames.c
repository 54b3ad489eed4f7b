/* Compresses an encoded page, either as one frame or as many frames that each decompress alone. */
#include "base/memory.h"
#include "parquet/write/chunk.h"
#include "parquet/write/encode.h"

enum {
    PATIENCE = 4, /* after so many frames that would not shrink, only every RETRY-th is tried */
    RETRY = 16,
    BLOCK_ROOM = NEEDLE__ALIGNMENT - 56, /* leaves room for the next page's header, and its padding's */
    ATTEMPTS = 3
};

static needle_status note_frame(needle__out_chunk *chunk, size_t stored_start, size_t plain_size,
                                needle_error *err)
{
    if (chunk->stored.failed || !NEEDLE__GROW(chunk->frames, chunk->frame_capacity, chunk->frame_count + 1))
        return needle__no_memory(err);
    chunk->frames[chunk->frame_count++] =
        (needle__out_frame){(uint32_t)(chunk->stored.size - stored_start), (uint32_t)plain_size};
    return NEEDLE_OK;
}

static needle_status add_whole(needle__out_worker *w, size_t start, size_t end, needle__out_chunk *chunk,
                               needle_error *err)
{
    size_t before = chunk->stored.size;
    needle__bytes plain = {chunk->plain.data + start, end - start};
    NEEDLE__TRY(needle__compress(&w->compressor, plain, &chunk->stored, err));
    return note_frame(chunk, before, plain.left, err);
}

/* Setting up entropy tables is most of the cost of a small frame, to write and to read. So a frame stays raw
 * unless compression saves an eighth. */
static needle_status add_small(needle__out_worker *w, size_t start, size_t end, needle__out_chunk *chunk,
                               needle_error *err)
{
    size_t before = chunk->stored.size;
    needle__bytes plain = {chunk->plain.data + start, end - start};
    if (plain.left > NEEDLE__RAW_FRAME_MAX)
        return add_whole(w, start, end, chunk, err);
    if (w->stubborn_frames < PATIENCE || w->stubborn_frames % RETRY == 0) {
        NEEDLE__TRY(needle__compress(&w->compressor, plain, &chunk->stored, err));
        if (chunk->stored.size - before < plain.left - plain.left / 8) {
            w->stubborn_frames = 0;
            return note_frame(chunk, before, plain.left, err);
        }
        chunk->stored.size = before;
    }
    w->stubborn_frames++;
    needle__zstd_raw_frame(plain, &chunk->stored);
    return note_frame(chunk, before, plain.left, err);
}

static needle_status add_frames(needle__out_worker *w, size_t start, needle__out_chunk *chunk,
                                needle_error *err)
{
    size_t end = chunk->plain.size;
    for (size_t i = 0; i < needle__cuts_count(&w->byte_cuts); i++) {
        size_t cut = needle__cuts_at(&w->byte_cuts, i);
        if (cut < start + NEEDLE__FRAME_MIN || cut == end)
            continue;
        NEEDLE__TRY(add_small(w, start, cut, chunk, err));
        start = cut;
    }
    return start < end ? add_small(w, start, end, chunk, err) : NEEDLE_OK;
}

/* The last cut within `size` bytes of `start`, or else the first one after it. */
static size_t cut_within(const needle__out_worker *w, size_t start, size_t size, size_t end)
{
    size_t best = start;
    if (end - start <= size)
        return end;
    for (size_t i = 0; i < needle__cuts_count(&w->byte_cuts); i++) {
        size_t cut = needle__cuts_at(&w->byte_cuts, i);
        if (cut > start + size)
            return best > start ? best : cut;
        best = NEEDLE__MAX(best, cut);
    }
    return best > start ? best : end;
}

/* Each frame is to fill one block, so its size is guessed from how well the last one compressed. */
static needle_status add_blocks(needle__out_worker *w, size_t start, needle__out_chunk *chunk,
                                needle_error *err)
{
    for (size_t attempt = 1; start < chunk->plain.size; attempt++) {
        size_t end = cut_within(w, start, NEEDLE__MAX(w->block_fill, BLOCK_ROOM - 16), chunk->plain.size);
        NEEDLE__TRY(add_small(w, start, end, chunk, err));
        size_t stored = chunk->frames[chunk->frame_count - 1].stored_size;
        w->block_fill = NEEDLE__MIN((end - start) * (BLOCK_ROOM - BLOCK_ROOM / 16) / stored, (size_t)1 << 16);
        if (stored > BLOCK_ROOM && attempt < ATTEMPTS &&
            cut_within(w, start, w->block_fill, chunk->plain.size) < end) {
            chunk->stored.size -= stored;
            chunk->frame_count--;
        } else {
            start = end;
            attempt = 0;
        }
    }
    return NEEDLE_OK;
}

needle_status needle__out_frames(const needle__layout *layout, needle__out_worker *worker, size_t start,
                                 size_t levels_end, needle__out_chunk *chunk, needle_error *err)
{
    if (chunk->plain.failed || worker->byte_cuts.failed || worker->value_cuts.failed)
        return needle__no_memory(err);
    if (chunk->plain.size - start > NEEDLE__MAX_PAGE_BYTES - NEEDLE__MAX_PAGE_BYTES / 4)
        return needle__fail(err, NEEDLE_ELIMIT,
                            "a page would take %zu bytes, which is too large to read back",
                            chunk->plain.size - start);
    if (!layout->frames) {
        bool small = layout->page_entries == 0 && worker->compressor.codec == NEEDLE__CODEC_ZSTD;
        return (small ? add_small : add_whole)(worker, start, chunk->plain.size, chunk, err);
    }
    if (levels_end > start) {
        size_t of_values = worker->stubborn_frames;
        worker->stubborn_frames = 0;
        NEEDLE__TRY(add_small(worker, start, levels_end, chunk, err));
        worker->stubborn_frames = of_values;
    }
    return (layout->aligned ? add_blocks : add_frames)(worker, levels_end, chunk, err);
}
