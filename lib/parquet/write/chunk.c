/* Walks a shredded column key by key, to find where each page and its frames end, and encodes the page.
 * Pages are of version 1, which every reader knows, and hold whole rows. */
#include "parquet/write/chunk.h"

#include "base/memory.h"
#include "parquet/write/encode.h"

enum {
    STEP_ROWS = 512,         /* between looks at a page's size, inside one key */
    DICTIONARY_FRAME = 1024, /* a lookup may need one for each of its rows */
    KEY_DICTIONARY_FRAME = 16384,
    LARGEST_FRAME = 256 << 10, /* past this, a frame ends inside a key */
    ALIGNED_SUBDIVISION =
        16 /* aligned frames are filled in steps this many times smaller than other frames */
};

typedef struct {
    size_t row, entry, value;
} position;

typedef struct {
    const needle__out_rows *rows;
    const needle__out_leaf *leaf;
    needle__out_worker *worker;
    const needle__shredded *column;
    needle__out_chunk *chunk;
    size_t key; /* the one that the walk is in */
} encoder;

static inline position advance(const encoder *e, position at, size_t row)
{
    const needle__shredded *c = e->column;
    if (!c->defs)
        return (position){row, row, row};
    size_t end = row;
    if (c->reps) {
        end = at.entry;
        for (size_t left = row - at.row; left > 0; left--) {
            for (end++; end < c->entry_count && c->reps[end] > 0;)
                end++;
        }
    }
    for (size_t i = at.entry; i < end; i++)
        at.value += c->defs[i] == e->leaf->max_def;
    return (position){row, end, at.value};
}

static inline size_t size_between(const encoder *e, position from, position to)
{
    if (e->chunk->encoding == NEEDLE__ENCODING_RLE_DICTIONARY)
        return 2 * (to.value - from.value);
    return needle__out_plain_size(&e->column->values, from.value, to.value);
}

static inline bool page_is_full(const encoder *e, position start, position at, bool between_keys)
{
    const needle__layout *layout = e->rows->layout;
    if (layout->page_entries == 0)
        return between_keys;
    bool has_levels = e->column->reps || at.value - start.value < at.entry - start.entry;
    size_t entries = has_levels ? layout->level_entries : layout->page_entries;
    size_t scale = between_keys || !layout->keyed ? 1 : 2;
    return at.entry - start.entry >= scale * entries ||
           size_between(e, start, at) >= scale * layout->page_bytes;
}

/* Whether the frame from `start` has no room for the next key, into which `next` reaches. */
static inline bool frame_is_full(const encoder *e, position start, position next)
{
    size_t share = e->rows->layout->aligned ? ALIGNED_SUBDIVISION : 1;
    return (next.entry - start.entry) * share > e->rows->layout->frame_entries ||
           size_between(e, start, next) * share > e->rows->layout->frame_bytes;
}

/* Returns the end of the page, and notes where its frames start. */
static position plan_page(encoder *e, position start)
{
    const uint32_t *ends = e->rows->ends;
    position at = start, frame = start;
    e->worker->value_cuts.size = 0;
    while (e->key < e->rows->end_count) {
        bool between_keys = e->key > 0 && at.row == ends[e->key - 1];
        /* A key this large gains nothing from staying whole, and its readers would need all of it in memory.
         */
        bool oversized = e->rows->layout->frames && size_between(e, frame, at) >= LARGEST_FRAME;
        if (at.row > start.row && page_is_full(e, start, at, between_keys || oversized))
            break;
        position next = advance(e, at, NEEDLE__MIN(ends[e->key], at.row + STEP_ROWS));
        if (oversized || (between_keys && e->rows->layout->frames && at.value > frame.value &&
                          frame_is_full(e, frame, next))) {
            needle__cuts_add(&e->worker->value_cuts, at.value);
            frame = at;
        }
        at = next;
        e->key += at.row == ends[e->key];
    }
    return at;
}

static void encode_indices(const encoder *e, size_t first, size_t end)
{
    needle__out_worker *w = e->worker;
    needle__buf *out = &e->chunk->plain;
    unsigned width = NEEDLE__MAX(needle__bits_needed(w->dictionary.count - 1), 1);
    needle__buf_byte(out, (uint8_t)width);
    for (size_t i = 0; i < needle__cuts_count(&w->value_cuts); i++) {
        size_t cut = needle__cuts_at(&w->value_cuts, i);
        if ((cut - first) * width < 8 * NEEDLE__FRAME_MIN)
            continue;
        needle__encode_runs(w->dictionary.indices + first, cut - first, width, false, out);
        needle__cuts_add(&w->byte_cuts, out->size);
        first = cut;
    }
    needle__encode_runs(w->dictionary.indices + first, end - first, width, true, out);
}

static void encode_plain(const encoder *e, size_t first, size_t end)
{
    needle__out_worker *w = e->worker;
    const needle__out_values *values = &e->column->values;
    bool booleans = e->leaf->physical == NEEDLE__PHYSICAL_BOOLEAN;
    for (size_t i = 0; i < needle__cuts_count(&w->value_cuts); i++) {
        size_t size = needle__out_plain_size(values, first, needle__cuts_at(&w->value_cuts, i));
        if (!booleans || size % 8 == 0)
            needle__cuts_add(&w->byte_cuts, e->chunk->plain.size + (booleans ? size / 8 : size));
    }
    (booleans ? needle__encode_booleans : needle__encode_plain)(values, first, end, &e->chunk->plain);
}

static void encode_values(const encoder *e, size_t first, size_t end)
{
    switch (e->chunk->encoding) {
    case NEEDLE__ENCODING_RLE_DICTIONARY:
        encode_indices(e, first, end);
        break;
    case NEEDLE__ENCODING_DELTA_BINARY_PACKED:
        /* Blocks have a fixed length, so these frames end between blocks and not between keys. */
        needle__encode_delta(&e->column->values, first, end, &e->chunk->plain, &e->worker->byte_cuts);
        break;
    case NEEDLE__ENCODING_BYTE_STREAM_SPLIT:
        needle__encode_split(&e->column->values, first, end, &e->chunk->plain);
        break;
    default:
        encode_plain(e, first, end);
    }
}

/* Compresses the page that starts at `start` of the chunk's plain bytes, and records it. */
static needle_status finish_page(const encoder *e, needle__out_page page, size_t start, size_t levels_end,
                                 needle_error *err)
{
    needle__out_chunk *chunk = e->chunk;
    size_t frames = chunk->frame_count, stored = chunk->stored.size;
    NEEDLE__TRY(needle__out_frames(e->rows->layout, e->worker, start, levels_end, chunk, err));
    if (!NEEDLE__GROW(chunk->pages, chunk->page_capacity, chunk->page_count + 1))
        return needle__no_memory(err);
    page.plain_size = (uint32_t)(chunk->plain.size - start);
    page.stored_size = (uint32_t)(chunk->stored.size - stored);
    page.frame_count = (uint32_t)(chunk->frame_count - frames);
    chunk->pages[chunk->page_count++] = page;
    e->worker->byte_cuts.size = 0;
    if (!e->rows->keep_plain)
        chunk->plain.size = 0;
    return NEEDLE_OK;
}

static needle_status add_data_page(const encoder *e, position from, position to, needle_error *err)
{
    const needle__shredded *c = e->column;
    needle__out_worker *w = e->worker;
    needle__buf *out = &e->chunk->plain;
    size_t start = out->size, entries = to.entry - from.entry;
    needle__out_page page = {.rows = (uint32_t)(to.row - from.row),
                             .entries = (uint32_t)entries,
                             .nulls = (uint32_t)(entries - (to.value - from.value))};
    if (c->reps)
        needle__encode_levels(c->reps + from.entry, entries, e->leaf->max_rep, &w->scratch, out);
    if (e->leaf->max_def > 0)
        needle__encode_levels(page.nulls ? c->defs + from.entry : NULL, entries, e->leaf->max_def,
                              &w->scratch, out);
    size_t levels_end = c->reps || page.nulls ? out->size : start;
    encode_values(e, from.value, to.value);

    bool indexed = e->chunk->encoding == NEEDLE__ENCODING_RLE_DICTIONARY;
    needle__out_bounds_add(&page.bounds, e->leaf, &c->values, from.value, to.value,
                           indexed ? w->dictionary.indices : NULL, (uint32_t *)(void *)w->seen.data,
                           (uint32_t)e->chunk->page_count);
    return finish_page(e, page, start, levels_end, err);
}

static needle_status add_dictionary_page(const encoder *e, needle_error *err)
{
    needle__out_worker *w = e->worker;
    const needle__out_dictionary *d = &w->dictionary;
    needle__buf *out = &e->chunk->plain;
    w->seen.size = 0;
    if (!needle__buf_zeros(&w->seen, d->count * sizeof(uint32_t)))
        return needle__no_memory(err);
    size_t frame = e->leaf->key && !e->rows->layout->aligned ? KEY_DICTIONARY_FRAME : DICTIONARY_FRAME;
    if (e->rows->layout->group_bytes > 0)
        frame = e->rows->layout->frame_bytes;
    for (size_t i = 0, cut = 0; i < d->count; i++) {
        if (out->size - cut >= frame)
            needle__cuts_add(&w->byte_cuts, cut = out->size);
        needle__encode_plain(&e->column->values, d->firsts[i], d->firsts[i] + 1, out);
    }
    NEEDLE__TRY(finish_page(e, (needle__out_page){.entries = (uint32_t)d->count}, 0, 0, err));
    w->stubborn_frames = w->block_fill = 0;
    return NEEDLE_OK;
}

static needle_status encode_chunk(const needle__out_rows *rows, const needle__out_leaf *leaf,
                                  needle__out_worker *worker, needle__out_chunk *out, needle_error *err)
{
    encoder e = {.rows = rows, .leaf = leaf, .worker = worker, .column = &worker->shredded, .chunk = out};
    out->page_count = out->frame_count = out->stored.size = out->plain.size = out->column_index.size = 0;
    worker->stubborn_frames = worker->block_fill = 0;
    NEEDLE__TRY(needle__shred(leaf, rows->batch, &worker->shredded, err));
    NEEDLE__TRY(needle__out_choose_encoding(rows, leaf, worker, &out->encoding, err));
    if (out->encoding == NEEDLE__ENCODING_RLE_DICTIONARY)
        NEEDLE__TRY(add_dictionary_page(&e, err));
    for (position from = {0}, to; from.row < rows->batch->length; from = to) {
        to = plan_page(&e, from);
        NEEDLE__TRY(add_data_page(&e, from, to, err));
    }
    needle__out_statistics(rows->layout, leaf, worker, out);
    return needle__buf_status(&out->column_index, err);
}

needle_status needle__out_chunk_encode(const needle__out_rows *rows, const needle__out_leaf *leaf,
                                       needle__out_worker *worker, needle__out_chunk *out, needle_error *err)
{
    needle_status st = encode_chunk(rows, leaf, worker, out, err);
    return st == NEEDLE_OK ? st : needle__error_prefix(err, st, "column \"%s\"", leaf->path);
}

void needle__out_chunk_release(needle__out_chunk *chunk)
{
    free(chunk->pages);
    free(chunk->frames);
    needle__buf_release(&chunk->stored);
    needle__buf_release(&chunk->plain);
    needle__buf_release(&chunk->column_index);
    *chunk = (needle__out_chunk){0};
}

void needle__out_worker_release(needle__out_worker *worker)
{
    needle__compressor_release(&worker->compressor);
    needle__emitter_close(&worker->emitter);
    needle__shredded_release(&worker->shredded);
    needle__out_dictionary_release(&worker->dictionary);
    needle__buf_release(&worker->value_cuts);
    needle__buf_release(&worker->byte_cuts);
    needle__buf_release(&worker->seen);
    needle__buf_release(&worker->scratch);
}
