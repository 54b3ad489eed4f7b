#include "parquet/write/place.h"

#include <libdeflate.h>

#include "base/memory.h"
#include "column/render.h"
#include "parquet/mapping/page_copies.h"
#include "parquet/write/encode.h"
#include "store/request_cost.h"

enum { PENDING_BYTES = 256 << 10, USUAL_HEADER = 26 };

/* A page of a chunk, and where its parts lie in the chunk's arrays. */
typedef struct {
    size_t leaf;
    const needle__out_chunk *chunk;
    size_t number;
    size_t frame, stored, plain;
    uint64_t row; /* in the row group */
} page_cursor;

typedef struct {
    uint64_t offset, size, row;
} location;

static needle_status send_bytes(needle__placer *p, const void *data, size_t size, needle_error *err)
{
    if (p->opts->output)
        return needle__output_drain(p->opts->output, &(needle__buf){.data = (uint8_t *)data, .size = size},
                                    err);
    return needle__upload_write(p->upload, data, size, err);
}

needle_status needle__place_flush(needle__placer *p, needle_error *err)
{
    NEEDLE__TRY(needle__control_check(p->opts->control, err));
    size_t size = p->pending.size;
    p->pending.size = 0;
    return size > 0 ? send_bytes(p, p->pending.data, size, err) : NEEDLE_OK;
}

needle_status needle__place_bytes(needle__placer *p, const void *data, size_t size, needle_error *err)
{
    p->size += size;
    if (p->checksum)
        XXH3_64bits_update(p->checksum, data, size);
    if (p->pending.size + size > PENDING_BYTES)
        NEEDLE__TRY(needle__place_flush(p, err));
    if (size > PENDING_BYTES)
        return send_bytes(p, data, size, err);
    return needle__buf_append(&p->pending, data, size) ? NEEDLE_OK : needle__no_memory(err);
}

static void make_header(needle__placer *p, const page_cursor *at, needle__bytes body,
                        needle__page_header *header)
{
    const needle__out_page *page = &at->chunk->pages[at->number];
    *header = (needle__page_header){.type = page->rows ? NEEDLE__PAGE_DATA : NEEDLE__PAGE_DICTIONARY,
                                    .raw_size = (int32_t)page->plain_size,
                                    .stored_size = (int32_t)body.left,
                                    .crc = libdeflate_crc32(0, body.next, body.left),
                                    .has_crc = true,
                                    .entries = (int32_t)page->entries,
                                    .encoding = page->rows ? at->chunk->encoding : NEEDLE__ENCODING_PLAIN,
                                    .def_encoding = NEEDLE__ENCODING_RLE,
                                    .rep_encoding = NEEDLE__ENCODING_RLE};
    p->header.size = 0;
    needle__emit_page_header(&p->emitter, header);
    needle__emitter_drain(&p->emitter, &p->header);
}

/* Lays the page's frames out from `start`, each on a boundary. */
static needle__bytes pad_frames(needle__placer *p, const page_cursor *at, uint64_t start, unsigned variant)
{
    const uint8_t *next = at->chunk->stored.data + at->stored;
    p->padded.size = 0;
    for (size_t i = 0; i < at->chunk->pages[at->number].frame_count; i++) {
        size_t gap = (0 - (start + p->padded.size)) % NEEDLE__ALIGNMENT;
        if (gap > 0)
            needle__zstd_padding(gap < NEEDLE__PADDING_MIN ? gap + NEEDLE__ALIGNMENT : gap, variant,
                                 &p->padded);
        size_t size = at->chunk->frames[at->frame + i].stored_size;
        needle__buf_append(&p->padded, next, size);
        next += size;
    }
    return needle__buf_bytes(&p->padded);
}

/* The padding depends on the header's length, and that on the padded size and checksum. Trying the variants
 * of padding for each likely length finds a pair that agree. */
static needle_status align_page(needle__placer *p, const page_cursor *at, needle__bytes *body,
                                needle__page_header *header, needle_error *err)
{
    size_t guess = USUAL_HEADER;
    for (unsigned attempt = 0; attempt < 256; attempt++) {
        *body = pad_frames(p, at, p->size + guess, attempt);
        NEEDLE__TRY(needle__buf_status(&p->padded, err));
        make_header(p, at, *body, header);
        NEEDLE__TRY(needle__buf_status(&p->header, err));
        if (p->header.size == guess)
            return NEEDLE_OK;
        /* If none has, a length near by may still be met by a shorter or longer checksum. */
        guess = attempt < 16 ? p->header.size : p->header.size - 1 + attempt / 16 % 3;
    }
    *body = pad_frames(p, at, p->size + guess, 0); /* still a valid page, if not an aligned one */
    NEEDLE__TRY(needle__buf_status(&p->padded, err));
    make_header(p, at, *body, header);
    return NEEDLE_OK;
}

static needle_status announce(needle__placer *p, const page_cursor *at, needle__bytes body, uint64_t offset,
                              needle_error *err)
{
    const needle__out_page *page = &at->chunk->pages[at->number];
    p->frame_list.size = 0;
    for (size_t i = 0, place = 0; i < page->frame_count; i++) {
        const needle__out_frame *frame = &at->chunk->frames[at->frame + i];
        if (p->opts->layout.aligned)
            place += needle__zstd_padding_size(body.next + place);
        needle_frame item = {offset + p->header.size + place, frame->stored_size, frame->plain_size};
        needle__buf_append(&p->frame_list, &item, sizeof item);
        place += frame->stored_size;
    }
    NEEDLE__TRY(needle__buf_status(&p->frame_list, err));
    needle_page info = {.struct_size = sizeof info,
                        .column = p->plan->leaves[at->leaf].path,
                        .row_group = p->groups,
                        .first_row = p->rows + at->row,
                        .rows = page->rows,
                        .offset = offset,
                        .size = p->header.size + body.left,
                        .frames = (const needle_frame *)(void *)p->frame_list.data,
                        .frame_count = page->frame_count};
    if (p->opts->on_page(p->opts->context, &info) != 0)
        return needle__fail(err, NEEDLE_ECANCELLED, "cancelled");
    return NEEDLE_OK;
}

static needle_status place_page(needle__placer *p, const page_cursor *at, needle__out_column *column,
                                needle_error *err)
{
    const needle__out_page *page = &at->chunk->pages[at->number];
    needle__bytes body = {at->chunk->stored.data + at->stored, page->stored_size};
    needle__page_header header;
    if (p->opts->layout.aligned)
        NEEDLE__TRY(align_page(p, at, &body, &header, err));
    else
        make_header(p, at, body, &header);
    location where = {p->size, p->header.size + body.left, at->row};
    if (p->header.failed || (page->rows > 0 && !needle__buf_append(&p->locations, &where, sizeof where)))
        return needle__no_memory(err);
    column->plain_size += p->header.size + page->plain_size;
    p->pages++;
    p->frames += page->frame_count;

    NEEDLE__TRY(needle__place_bytes(p, p->header.data, p->header.size, err));
    needle__stored_page mapped = {at->leaf, p->opts->compressor.codec, &header, p->size, body.next, NULL};
    NEEDLE__TRY(needle__place_bytes(p, body.next, body.left, err));
    if (p->mapper) {
        mapped.raw = at->chunk->plain.data + at->plain;
        if (p->opts->layout.interleaved)
            mapped.offset = needle__cuts_at(&p->copy_offsets, at->number * p->plan->leaf_count + at->leaf);
        NEEDLE__TRY(needle__mapper_add(p->mapper, &mapped, err));
    }
    return p->opts->on_page ? announce(p, at, body, where.offset, err) : NEEDLE_OK;
}

/* OffsetIndex lists data pages only, each with its header. */
static void add_offset_index(needle__placer *p, needle__out_column *column)
{
    const location *pages = (const location *)(void *)p->locations.data;
    column->data_pages = p->locations.size / sizeof *pages;
    column->data_offset = pages[0].offset;
    if (!needle__layout_has_page_indexes(&p->opts->layout))
        return;
    needle__emit_begin(&p->emitter, 0);
    needle__emit_list(&p->emitter, 1, NEEDLE__EMIT_STRUCT, column->data_pages);
    for (size_t i = 0; i < column->data_pages; i++) {
        needle__emit_begin(&p->emitter, 0);
        needle__emit_i64(&p->emitter, 1, pages[i].offset);
        needle__emit_i32(&p->emitter, 2, (int32_t)pages[i].size);
        needle__emit_i64(&p->emitter, 3, pages[i].row);
        needle__emit_end(&p->emitter);
    }
    needle__emit_end(&p->emitter);
    column->offset_index.offset = p->offset_indexes.size;
    needle__emitter_drain(&p->emitter, &p->offset_indexes);
    column->offset_index.size = p->offset_indexes.size - column->offset_index.offset;
}

static needle_status place_chunk(needle__placer *p, size_t leaf, const needle__out_chunk *chunk,
                                 needle__out_column *column, needle_error *err)
{
    *column = (needle__out_column){.encoding = chunk->encoding,
                                   .span.offset = p->size,
                                   .entries = chunk->entries,
                                   .nulls = chunk->nulls,
                                   .bounded = chunk->bounded,
                                   .min = chunk->min,
                                   .max = chunk->max,
                                   .column_index = {p->column_indexes.size, chunk->column_index.size}};
    page_cursor at = {.leaf = leaf, .chunk = chunk};
    for (p->locations.size = 0; at.number < chunk->page_count; at.number++) {
        NEEDLE__TRY(place_page(p, &at, column, err));
        const needle__out_page *page = &chunk->pages[at.number];
        at.frame += page->frame_count;
        at.stored += page->stored_size;
        at.plain += page->plain_size;
        at.row += page->rows;
    }
    column->span.size = p->size - column->span.offset;
    add_offset_index(p, column);
    needle__buf_append(&p->column_indexes, chunk->column_index.data, chunk->column_index.size);
    if (p->column_indexes.failed || p->offset_indexes.failed)
        return needle__no_memory(err);
    return p->mapper ? needle__mapper_end_chunk(p->mapper, leaf, at.row, err) : NEEDLE_OK;
}

/* Key columns come first, so that a lookup, which need not read them, finds no gap among the rest. */
static void order_copies(const needle__out_plan *plan, uint32_t *order)
{
    for (int keys = 1; keys >= 0; keys--) {
        for (size_t leaf = 0; leaf < plan->leaf_count; leaf++) {
            if (plan->leaves[leaf].key == keys)
                *order++ = (uint32_t)leaf;
        }
    }
}

/* parquet/mapping/page_copies.h describes this region. `taken` counts the bytes of each chunk that are
 * copied. */
static needle_status write_copies(needle__placer *p, const needle__out_chunk *chunks, const uint32_t *order,
                                  size_t *taken, needle_error *err)
{
    size_t leaves = p->plan->leaf_count;
    needle__page_copies_head head = {NEEDLE__COPIES_MAGIC, (uint32_t)leaves, (uint32_t)chunks[0].page_count};
    NEEDLE__TRY(needle__place_bytes(p, &head, sizeof head, err));
    NEEDLE__TRY(needle__place_bytes(p, order, leaves * sizeof *order, err));
    for (size_t i = 0; i < head.pages * leaves; i++)
        NEEDLE__TRY(needle__place_bytes(p, &chunks[order[i % leaves]].pages[i / leaves].stored_size,
                                        sizeof(uint32_t), err));

    p->copy_offsets.size = 0;
    uint64_t *offsets = (uint64_t *)(void *)needle__buf_extend(&p->copy_offsets, head.pages * leaves * 8);
    if (!offsets)
        return needle__no_memory(err);
    for (size_t i = 0; i < head.pages * leaves; i++) {
        size_t leaf = order[i % leaves], size = chunks[leaf].pages[i / leaves].stored_size;
        offsets[i - i % leaves + leaf] = p->size;
        NEEDLE__TRY(needle__place_bytes(p, chunks[leaf].stored.data + taken[leaf], size, err));
        taken[leaf] += size;
    }
    return NEEDLE_OK;
}

static needle_status place_copies(needle__placer *p, const needle__out_chunk *chunks,
                                  needle__out_group *group, needle_error *err)
{
    uint32_t *order = needle__calloc(p->plan->leaf_count, sizeof *order);
    size_t *taken = needle__calloc(p->plan->leaf_count, sizeof *taken);
    needle_status st = order && taken ? NEEDLE_OK : needle__no_memory(err);
    group->copies = p->size;
    if (st == NEEDLE_OK) {
        order_copies(p->plan, order);
        st = write_copies(p, chunks, order, taken, err);
    }
    free(order);
    free(taken);
    if (p->mapper)
        needle__mapper_flag(p->mapper, NEEDLE__MAP_INTERLEAVED);
    return st;
}

needle_status needle__place_group(needle__placer *p, const needle__out_chunk *chunks,
                                  needle__out_group *group, needle_error *err)
{
    if (p->opts->layout.interleaved)
        NEEDLE__TRY(place_copies(p, chunks, group, err));
    if (p->mapper &&
        p->opts->layout.group_bytes > needle__request_cost_bytes(NULL, false)) /* smaller ones need no hint */
        needle__mapper_flag(p->mapper, NEEDLE__MAP_SMALL_GROUPS);
    for (size_t leaf = 0; leaf < p->plan->leaf_count; leaf++)
        NEEDLE__TRY(place_chunk(p, leaf, &chunks[leaf], &group->columns[leaf], err));
    p->rows += group->rows;
    p->groups++;
    return NEEDLE_OK;
}

needle_status needle__place_indexes(needle__placer *p, needle__out_group *groups, size_t count,
                                    needle_error *err)
{
    for (size_t g = 0; g < count; g++) {
        for (size_t leaf = 0; leaf < p->plan->leaf_count; leaf++) {
            groups[g].columns[leaf].column_index.offset += p->size;
            groups[g].columns[leaf].offset_index.offset += p->size + p->column_indexes.size;
        }
    }
    NEEDLE__TRY(needle__place_bytes(p, p->column_indexes.data, p->column_indexes.size, err));
    NEEDLE__TRY(needle__place_bytes(p, p->offset_indexes.data, p->offset_indexes.size, err));
    p->column_indexes.size = p->offset_indexes.size = 0;
    return NEEDLE_OK;
}

void needle__placer_release(needle__placer *p)
{
    needle__buf *buffers[] = {&p->pending,   &p->header,       &p->padded,         &p->frame_list,
                              &p->locations, &p->copy_offsets, &p->column_indexes, &p->offset_indexes};
    for (size_t i = 0; i < NEEDLE__COUNT(buffers); i++)
        needle__buf_release(buffers[i]);
    needle__emitter_close(&p->emitter);
    XXH3_freeState(p->checksum);
}
