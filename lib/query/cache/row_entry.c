#include "query/cache/row_entry.h"

#include <assert.h>

#include "base/memory.h"

typedef struct {
    uint32_t size;
    uint32_t rows;
    uint32_t range_count;
    uint32_t column_count;
} piece_header;

typedef struct {
    uint64_t tag;
    uint64_t offset;
} column_place;

typedef struct {
    uint32_t length;
    uint32_t null_count;
} column_header;

typedef struct {
    needle__bytes bytes;
    needle__row_ranges rows;
    const column_place *columns;
    size_t column_count;
    /* A cursor, which only moves on: a row range, and the number of the piece's rows before it. */
    size_t range;
    uint64_t position;
} piece;

static size_t padded(size_t size)
{
    return (size + 7) & ~(size_t)7;
}

static void pad(needle__buf *out)
{
    static const uint8_t zeros[8];
    needle__buf_append(out, zeros, padded(out->size) - out->size);
}

static void write_bits(const needle__buf *bitmap, size_t first, size_t count, needle__buf *out)
{
    if (!out->failed && count > 0)
        needle__bits_append(out, out->size * 8, bitmap->data, first, count);
    pad(out);
}

static void write_offsets(const int32_t *offsets, size_t count, needle__buf *out)
{
    int32_t *rebased = (int32_t *)(void *)needle__buf_extend(out, (count + 1) * sizeof *rebased);
    for (size_t i = 0; rebased && i <= count; i++)
        rebased[i] = offsets[i] - offsets[0];
    pad(out);
}

static void write_column(const needle__column *column, size_t first, size_t count, size_t limit,
                         needle__buf *out)
{
    static const int32_t no_offsets[1];
    const needle__field *field = column->field;
    size_t start = first, items = count, nulls = 0;
    if (column->null_count > 0 && field->type != NEEDLE__NULL)
        nulls = count - needle__bits_count(column->validity.data, first, count);
    if (out->failed || !needle__buf_append(out, &(column_header){count, nulls}, sizeof(column_header)))
        return;
    if (nulls > 0)
        write_bits(&column->validity, first, count, out);
    if (needle__column_has_offsets(column) && !out->failed) {
        const int32_t *offsets = count > 0 ? needle__column_offsets(column) + first : no_offsets;
        start = (size_t)offsets[0];
        items = (size_t)offsets[count] - start;
        write_offsets(offsets, count, out);
    }
    size_t width = needle__field_is_bytes(field) ? 1 : field->width;
    out->failed |= out->size + items * width > limit;
    if (field->type == NEEDLE__BOOL)
        write_bits(&column->data, first, count, out);
    else if (items * width > 0 && !out->failed)
        needle__buf_append(out, column->data.data + start * width, items * width);
    pad(out);
    for (size_t i = 0; i < field->child_count; i++)
        write_column(&column->children[i], start, items, limit, out);
}

bool needle__row_entry_add(needle__buf *entry, const needle__row_selection *what, const needle__column *batch,
                           size_t first, size_t limit)
{
    assert(limit <= UINT32_MAX && what->tag_count <= batch->field->child_count);
    size_t start = entry->size, rows = needle__row_ranges_rows(what->rows);
    assert(first + rows <= batch->length);
    needle__buf_zeros(entry, sizeof(piece_header));
    needle__buf_append(entry, what->rows.items, what->rows.count * sizeof *what->rows.items);
    size_t places = entry->size;
    needle__buf_zeros(entry, what->tag_count * sizeof(column_place));
    for (size_t i = 0; i < what->tag_count && !entry->failed; i++) {
        column_place place = {what->tags[i], entry->size - start};
        memcpy(entry->data + places + i * sizeof place, &place, sizeof place);
        write_column(&batch->children[i], first, rows, limit, entry);
    }
    if (entry->failed || entry->size > limit) {
        entry->size = start;
        entry->failed = false;
        return false;
    }
    piece_header header = {entry->size - start, rows, what->rows.count, what->tag_count};
    memcpy(entry->data + start, &header, sizeof header);
    return true;
}

/* Takes `count` items and their padding. */
static bool take(needle__bytes *in, size_t count, size_t item_size, const uint8_t **out)
{
    size_t size;
    return !__builtin_mul_overflow(count, item_size, &size) && size <= in->left &&
           needle__bytes_take(in, padded(size), out);
}

static bool next_piece(needle__bytes *entry, piece *out)
{
    piece_header header;
    const uint8_t *start, *ranges, *columns;
    needle__bytes in = *entry;
    if (!needle__bytes_copy(&in, &header, sizeof header) || header.size < sizeof header ||
        header.size % 8 != 0 || !needle__bytes_take(entry, header.size, &start))
        return false;
    in.left = header.size - sizeof header;
    if (!take(&in, header.range_count, sizeof(needle__row_range), &ranges) ||
        !take(&in, header.column_count, sizeof(column_place), &columns))
        return false;
    *out = (piece){.bytes = {start, header.size},
                   .rows = {(const needle__row_range *)(const void *)ranges, header.range_count},
                   .columns = (const column_place *)(const void *)columns,
                   .column_count = header.column_count};
    return true;
}

/* Searches from the position *next on, because lookups mostly ask for columns in the same order. */
static const column_place *find_column(const piece *p, uint64_t tag, size_t *next)
{
    for (size_t tries = 0; tries < p->column_count; tries++) {
        const column_place *place = &p->columns[*next < p->column_count ? *next : 0];
        *next = (size_t)(place - p->columns) + 1;
        if (place->tag == tag)
            return place;
    }
    return NULL;
}

static bool has_columns(const piece *p, const needle__row_selection *what)
{
    for (size_t i = 0, next = 0; i < what->tag_count; i++) {
        if (!find_column(p, what->tags[i], &next))
            return false;
    }
    return true;
}

/* Moves the cursor to a row. Returns how many consecutive rows the piece has from that row on, and gives the
 * row's position in the piece. */
static uint64_t seek(piece *p, uint64_t row, uint64_t *position)
{
    for (; p->range < p->rows.count && p->rows.items[p->range].first <= row; p->range++) {
        needle__row_range range = p->rows.items[p->range];
        if (row - range.first < range.count) {
            *position = p->position + (row - range.first);
            return range.count - (row - range.first);
        }
        p->position += range.count;
    }
    return 0;
}

/* Consecutive rows of a piece. */
typedef struct {
    const piece *from;
    uint64_t position;
    uint64_t count;
} stretch;

/* Walks through the rows of a selection, stretch by stretch. */
typedef struct {
    piece pieces[NEEDLE__MOST_PIECES]; /* those that have the columns */
    size_t piece_count;
    size_t last_used;
    needle__row_ranges wanted; /* what is left */
    uint64_t done;             /* the rows of its first range that have been passed */
} walk;

static void start_walk(walk *w, needle__bytes entry, const needle__row_selection *what)
{
    w->piece_count = w->last_used = w->done = 0;
    w->wanted = what->rows;
    for (size_t i = 0; i < NEEDLE__MOST_PIECES && next_piece(&entry, &w->pieces[w->piece_count]); i++)
        w->piece_count += has_columns(&w->pieces[w->piece_count], what);
}

/* Lengthens a stretch by the next wanted rows, for as long as they follow it in its piece. */
static void lengthen(walk *w, piece *p, stretch *s)
{
    while (w->wanted.count > 0) {
        uint64_t position = 0, count = seek(p, w->wanted.items->first + w->done, &position);
        if (s->count == 0)
            s->position = position;
        if (count == 0 || position != s->position + s->count)
            return;
        count = NEEDLE__MIN(count, w->wanted.items->count - w->done);
        s->count += count;
        w->done += count;
        if (w->done == w->wanted.items->count) {
            w->wanted = (needle__row_ranges){w->wanted.items + 1, w->wanted.count - 1};
            w->done = 0;
        }
    }
}

/* False if no piece has the next wanted row. */
static bool next_stretch(walk *w, stretch *out)
{
    for (size_t tries = 0; tries < w->piece_count; tries++) {
        piece *p = &w->pieces[w->last_used];
        *out = (stretch){.from = p};
        lengthen(w, p, out);
        if (out->count > 0)
            return true;
        w->last_used = (w->last_used + 1) % w->piece_count;
    }
    return false;
}

bool needle__row_entry_covers(needle__bytes entry, const needle__row_selection *what)
{
    walk w;
    start_walk(&w, entry, what);
    for (stretch s; w.wanted.count > 0;) {
        if (!next_stretch(&w, &s))
            return false;
    }
    return true;
}

void needle__row_entry_merge(needle__buf *entry, needle__bytes older, size_t limit)
{
    size_t newer_size = entry->size, count = 0;
    needle__buf tags = {0};
    piece p;
    for (needle__bytes in = needle__buf_bytes(entry); next_piece(&in, &p);)
        count++;
    while (count < NEEDLE__MOST_PIECES && next_piece(&older, &p)) {
        tags.size = 0;
        for (size_t i = 0; i < p.column_count; i++)
            needle__buf_append(&tags, &p.columns[i].tag, sizeof(uint64_t));
        if (!tags.data)
            break;
        needle__row_selection what = {p.rows, (const uint64_t *)(void *)tags.data,
                                      tags.size / sizeof(uint64_t)};
        if (entry->size + p.bytes.left <= limit &&
            !needle__row_entry_covers((needle__bytes){entry->data, newer_size}, &what))
            count += needle__buf_append(entry, p.bytes.next, p.bytes.left);
    }
    entry->failed = false; /* it only lacks a piece */
    needle__buf_release(&tags);
}

static bool view_buffer(needle__bytes *in, size_t count, size_t item_size, needle__buf *out)
{
    const uint8_t *data;
    if (!take(in, count, item_size, &data))
        return false;
    *out = (needle__buf){.data = (uint8_t *)data, .size = count * item_size};
    return true;
}

/* Whether the offsets of some rows rise from 0 or more to at most the last offset. */
static bool offsets_are_sound(const needle__column *view, size_t first, size_t count)
{
    const int32_t *offsets = needle__column_offsets(view);
    bool sound = offsets[first] >= 0 && offsets[first + count] <= offsets[view->length];
    for (size_t i = first; i < first + count; i++)
        sound &= offsets[i] <= offsets[i + 1];
    return sound;
}

/* Makes a column that borrows its buffers from `in`, and of which `count` rows from `first` on are safe to
 * read. */
static bool view_column(needle__bytes *in, const needle__field *field, uint64_t first, uint64_t count,
                        needle__arena *arena, needle__column *out)
{
    column_header header;
    if (!needle__bytes_copy(in, &header, sizeof header) || first > header.length ||
        count > header.length - first)
        return false;
    *out = (needle__column){.field = field, .length = header.length, .null_count = header.null_count};
    size_t items = out->length, bitmap_size = (out->length + 7) / 8;
    if (out->null_count > 0 && !view_buffer(in, bitmap_size, 1, &out->validity))
        return false;
    if (needle__column_has_offsets(out)) {
        if (!view_buffer(in, out->length + 1, sizeof(int32_t), &out->offsets) ||
            !offsets_are_sound(out, first, count))
            return false;
        const int32_t *offsets = needle__column_offsets(out);
        items = (size_t)offsets[out->length];
        count = (uint64_t)(offsets[first + count] - offsets[first]);
        first = (uint64_t)offsets[first];
    }
    if (field->type == NEEDLE__BOOL)
        return view_buffer(in, bitmap_size, 1, &out->data);
    if (field->child_count == 0)
        return view_buffer(in, items, needle__field_is_bytes(field) ? 1 : field->width, &out->data);
    out->children = needle__arena_alloc(arena, field->child_count, sizeof *out->children);
    for (size_t i = 0; out->children && i < field->child_count; i++) {
        if (!view_column(in, &field->children[i], first, count, arena, &out->children[i]))
            return false;
    }
    return out->children != NULL;
}

static needle_status read_stretch(stretch s, const needle__row_selection *what, needle__column *batch,
                                  needle_error *err)
{
    needle__arena arena = {0};
    needle_status st = NEEDLE_OK;
    for (size_t i = 0, next = 0; st == NEEDLE_OK && i < what->tag_count; i++) {
        const column_place *place = find_column(s.from, what->tags[i], &next);
        needle__bytes in = s.from->bytes;
        needle__column view, *column = &batch->children[i];
        const uint8_t *skipped;
        bool sound = place && place->offset % 8 == 0 && needle__bytes_take(&in, place->offset, &skipped) &&
                     view_column(&in, column->field, s.position, s.count, &arena, &view);
        st = sound ? needle__column_append_slice(column, &view, s.position, s.count, err) : NEEDLE_ENOTFOUND;
    }
    needle__arena_release(&arena);
    return st;
}

needle_status needle__row_entry_read(needle__bytes entry, const needle__row_selection *what,
                                     needle__column *batch, needle_error *err)
{
    walk w;
    start_walk(&w, entry, what);
    for (stretch s; w.wanted.count > 0;) {
        if (!next_stretch(&w, &s))
            return NEEDLE_ENOTFOUND;
        NEEDLE__TRY(read_stretch(s, what, batch, err));
    }
    return NEEDLE_OK;
}
