#include "parquet/encoding/values.h"

#include "base/memory.h"

enum { WALK_AHEAD = 1 << 16, STEP = 256 };

needle_status needle__encoding_check(const needle__leaf *leaf, int32_t encoding, needle_error *err)
{
    uint32_t type = leaf->physical;
    bool fits = false;
    if (encoding == NEEDLE__ENCODING_PLAIN || encoding == NEEDLE__ENCODING_RLE_DICTIONARY)
        fits = true;
    else if (encoding == NEEDLE__ENCODING_RLE)
        fits = type == NEEDLE__PHYSICAL_BOOLEAN;
    else if (encoding == NEEDLE__ENCODING_DELTA_BINARY_PACKED)
        fits = type == NEEDLE__PHYSICAL_INT32 || type == NEEDLE__PHYSICAL_INT64;
    else if (encoding == NEEDLE__ENCODING_DELTA_LENGTH_BYTE_ARRAY ||
             encoding == NEEDLE__ENCODING_DELTA_BYTE_ARRAY)
        fits = type == NEEDLE__PHYSICAL_BYTE_ARRAY || type == NEEDLE__PHYSICAL_FIXED;
    else if (encoding == NEEDLE__ENCODING_BYTE_STREAM_SPLIT)
        fits = leaf->width > 0;
    if (!fits)
        return needle__fail(err, NEEDLE_EUNSUPPORTED, "encoding %d (%s) is not supported for %s", encoding,
                            needle__encoding_name(encoding), needle__physical_name((int32_t)type));
    return NEEDLE_OK;
}

needle_status needle__sink_extend(needle__buf *data, size_t size, uint8_t **room, needle_error *err)
{
    if (data->size + size > NEEDLE__MAX_COLUMN_BYTES)
        return needle__fail(err, NEEDLE_ELIMIT, "a row holds more than the limit of %d MiB in one column",
                            NEEDLE__MAX_COLUMN_BYTES >> 20);
    *room = needle__buf_extend(data, size);
    return *room ? NEEDLE_OK : needle__no_memory(err);
}

void needle__values_open(needle__values *v, const needle__leaf *leaf, needle__page_ref ref,
                         needle__window *window)
{
    v->leaf = leaf;
    v->ref = ref;
    v->window = window;
    v->placed = false;
}

void needle__values_release(needle__values *v)
{
    needle__buf_release(&v->lengths);
    needle__buf_release(&v->previous);
}

static needle_status damaged(needle_error *err)
{
    return needle__fail(err, NEEDLE_ECORRUPT, "its values are damaged");
}

static needle_status read_fixed(needle__values *v, size_t first, size_t count, needle__buf *data,
                                needle_error *err)
{
    size_t width = v->leaf->width;
    const uint8_t *bytes;
    uint8_t *room;
    NEEDLE__TRY(needle__sink_extend(data, count * width, &room, err));
    /* A part at a time, so that a long read does not make the window hold all of it too. */
    for (size_t done = 0, step; done < count * width; done += step) {
        size_t offset = v->ref.page->body + first * width + done;
        step = NEEDLE__MIN(count * width - done, NEEDLE__SNAPPY_BLOCK * 4);
        NEEDLE__TRY(needle__window_need(v->window, offset, step, &bytes, err));
        memcpy(room + done, bytes, step);
    }
    return NEEDLE_OK;
}

static needle_status read_bits(needle__values *v, size_t first, size_t count, needle__buf *data,
                               needle_error *err)
{
    const uint8_t *bits;
    uint8_t *room;
    NEEDLE__TRY(needle__window_need(v->window, v->ref.page->body + first / 8, (first % 8 + count + 7) / 8,
                                    &bits, err));
    NEEDLE__TRY(needle__sink_extend(data, count, &room, err));
    for (size_t i = 0, bit = first % 8; i < count; i++, bit++)
        room[i] = bits[bit / 8] >> bit % 8 & 1;
    return NEEDLE_OK;
}

static needle_status read_split(needle__values *v, size_t first, size_t count, needle__buf *data,
                                needle_error *err)
{
    size_t width = v->leaf->width;
    uint8_t *room;
    NEEDLE__TRY(needle__sink_extend(data, count * width, &room, err));
    for (size_t k = 0; k < width; k++) {
        const uint8_t *stream;
        NEEDLE__TRY(needle__window_need(v->window, v->ref.page->body + k * v->ref.page->values + first, count,
                                        &stream, err));
        for (size_t i = 0; i < count; i++)
            room[i * width + k] = stream[i];
    }
    return NEEDLE_OK;
}

/* Appends one byte array, or one fixed-width value that was stored as such. */
static inline needle_status put_bytes(const needle__values *v, const uint8_t *bytes, size_t size,
                                      needle__sink sink, needle_error *err)
{
    enum { SHORT = 48 }; /* copied as a whole into the slack, which is faster than copying exactly */
    needle__buf *data = sink.data;
    uint8_t *room;
    if (size > 0 && size <= SHORT && size <= data->capacity - data->size &&
        data->size < NEEDLE__MAX_COLUMN_BYTES) {
        memcpy(data->data + data->size, bytes, SHORT);
        data->size += size;
    } else {
        NEEDLE__TRY(needle__sink_extend(data, size, &room, err));
        memcpy(room, bytes, size);
    }
    if (v->leaf->width > 0)
        return size == v->leaf->width ? NEEDLE_OK : damaged(err);
    int32_t end = (int32_t)data->size;
    return needle__buf_append(sink.ends, &end, sizeof end) ? NEEDLE_OK : needle__no_memory(err);
}

/* Steps over the byte arrays whose lengths lie in the window, and returns how many of `count` are left. Each
 * length says where the next one is, so a step would wait for a load. A run of equal lengths, as ids and
 * hashes have, needs no wait. */
static size_t skip_in_window(const needle__window *w, size_t *offset, size_t count)
{
    if (*offset < w->start)
        return count;
    const uint8_t *data = w->data;
    size_t at = *offset - w->start, size = w->end - w->start;
    if (at + sizeof(uint32_t) <= size) {
        uint32_t length = needle__load32(data + at);
        size_t step = sizeof(uint32_t) + length;
        for (; count > 0 && at + sizeof(uint32_t) <= size && needle__load32(data + at) == length; count--)
            at += step;
    }
    for (; count > 0 && at + sizeof(uint32_t) <= size; count--)
        at += sizeof(uint32_t) + needle__load32(data + at);
    *offset = w->start + at;
    return count;
}

static needle_status skip_plain_bytes(needle__values *v, size_t count, needle_error *err)
{
    while ((count = skip_in_window(v->window, &v->offset, count)) > 0)
        NEEDLE__TRY(needle__window_slide(v->window, v->offset, sizeof(uint32_t), err));
    return NEEDLE_OK;
}

static needle_status read_plain_bytes(needle__values *v, size_t count, needle__sink sink, needle_error *err)
{
    size_t offset = v->offset;
    for (size_t i = 0; i < count; i++) {
        const uint8_t *p;
        NEEDLE__TRY(needle__window_need(v->window, offset, sizeof(uint32_t), &p, err));
        size_t size = needle__load32(p);
        offset += sizeof(uint32_t);
        NEEDLE__TRY(needle__window_need(v->window, offset, size, &p, err));
        NEEDLE__TRY(put_bytes(v, p, size, sink, err));
        offset += size;
    }
    v->offset = offset;
    return NEEDLE_OK;
}

/* Turns the previous value into the next, whose first `prefix` bytes it shares. */
static needle_status extend_previous(needle__values *v, size_t prefix, const uint8_t *suffix, size_t size,
                                     needle_error *err)
{
    if (prefix > v->previous.size)
        return damaged(err);
    v->previous.size = prefix;
    return needle__buf_append(&v->previous, suffix, size) ? NEEDLE_OK : needle__no_memory(err);
}

static needle_status pass_delta_bytes(needle__values *v, size_t count, const needle__sink *sink,
                                      needle_error *err)
{
    bool prefixed = v->ref.page->encoding == NEEDLE__ENCODING_DELTA_BYTE_ARRAY;
    uint32_t sizes[STEP], prefixes[STEP];
    for (size_t step; count > 0; count -= step) {
        step = NEEDLE__MIN(count, STEP);
        NEEDLE__TRY(needle__delta_read(&v->delta, (uint8_t *)sizes, sizeof *sizes, step, err));
        if (prefixed)
            NEEDLE__TRY(needle__delta_read(&v->prefixes, (uint8_t *)prefixes, sizeof *prefixes, step, err));
        for (size_t i = 0; i < step; v->offset += sizes[i++]) {
            const uint8_t *p;
            if (!sink && !prefixed)
                continue;
            NEEDLE__TRY(needle__window_need(v->window, v->offset, sizes[i], &p, err));
            if (prefixed)
                NEEDLE__TRY(extend_previous(v, prefixes[i], p, sizes[i], err));
            if (sink)
                NEEDLE__TRY(put_bytes(v, prefixed ? v->previous.data : p,
                                      prefixed ? v->previous.size : sizes[i], *sink, err));
        }
    }
    return NEEDLE_OK;
}

static needle_status start_delta_bytes(needle__values *v, needle_error *err)
{
    const needle__page *page = v->ref.page;
    const uint8_t *bytes;
    size_t second = 0;
    if (page->detail <= page->body)
        return damaged(err);
    NEEDLE__TRY(needle__window_need(v->window, page->body, page->detail - page->body, &bytes, err));
    v->lengths.size = v->previous.size = 0;
    if (!needle__buf_append(&v->lengths, bytes, page->detail - page->body))
        return needle__no_memory(err);
    v->length_window = needle__window_over(v->lengths.data, v->lengths.size);
    v->offset = page->detail;
    if (page->encoding == NEEDLE__ENCODING_DELTA_BYTE_ARRAY) {
        NEEDLE__TRY(needle__delta_start(&v->prefixes, &v->length_window, 0, err));
        NEEDLE__TRY(needle__delta_end(&v->length_window, 0, &second, err));
    }
    return needle__delta_start(&v->delta, &v->length_window, second, err);
}

static needle_status start_at_point(needle__values *v, size_t block, needle_error *err)
{
    const needle__page *page = v->ref.page;
    const needle__block *point = &v->ref.blocks[block];
    uint64_t state = needle__block_state(v->ref, block);
    v->next = point->value;
    v->offset = point->entry;
    switch (page->encoding) {
    case NEEDLE__ENCODING_PLAIN:
        return NEEDLE_OK;
    case NEEDLE__ENCODING_RLE:
    case NEEDLE__ENCODING_RLE_DICTIONARY:
        needle__hybrid_start(&v->hybrid, v->window, page->bit_width, point->entry, state);
        return NEEDLE_OK;
    case NEEDLE__ENCODING_DELTA_BINARY_PACKED:
        if (point->value == 0)
            return needle__delta_start(&v->delta, v->window, point->entry, err);
        return needle__delta_resume(&v->delta, v->window, point->entry, page->detail, state,
                                    page->values - point->value, err);
    default:
        return start_delta_bytes(v, err);
    }
}

static needle_status read_rle_booleans(needle__values *v, size_t count, uint8_t *room, needle_error *err)
{
    uint32_t bits[STEP];
    for (size_t done = 0, step; done < count; done += step) {
        step = NEEDLE__MIN(count - done, STEP);
        NEEDLE__TRY(needle__hybrid_read(&v->hybrid, bits, step, err));
        for (size_t i = 0; i < step; i++)
            room[done + i] = bits[i] & 1;
    }
    return NEEDLE_OK;
}

/* Passes the next values of an encoding that must be walked, and appends them if there is a sink. */
static needle_status pass(needle__values *v, size_t count, const needle__sink *sink, needle_error *err)
{
    uint8_t *room = NULL;
    switch (v->ref.page->encoding) {
    case NEEDLE__ENCODING_PLAIN:
        return sink ? read_plain_bytes(v, count, *sink, err) : skip_plain_bytes(v, count, err);
    case NEEDLE__ENCODING_RLE:
    case NEEDLE__ENCODING_RLE_DICTIONARY:
        if (!sink)
            return needle__hybrid_skip(&v->hybrid, count, err);
        NEEDLE__TRY(needle__sink_extend(sink->data, count, &room, err));
        return read_rle_booleans(v, count, room, err);
    case NEEDLE__ENCODING_DELTA_BINARY_PACKED:
        if (sink)
            NEEDLE__TRY(needle__sink_extend(sink->data, count * v->leaf->width, &room, err));
        return needle__delta_read(&v->delta, room, v->leaf->width, count, err);
    default:
        return pass_delta_bytes(v, count, sink, err);
    }
}

/* Leaves the decoder at value `first`, and marked as out of place until the read that follows succeeds. */
static needle_status seek(needle__values *v, size_t first, needle_error *err)
{
    bool placed = v->placed;
    v->placed = false;
    v->window->ahead = WALK_AHEAD;
    if (placed && v->next == first)
        return NEEDLE_OK;
    size_t block = v->ref.page->flags & NEEDLE__PAGE_POINTS ? NEEDLE__BLOCK_SEARCH(v->ref, value, first) : 0;
    if (!placed || v->next > first || v->next < v->ref.blocks[block].value)
        NEEDLE__TRY(start_at_point(v, block, err));
    return v->next <= first ? pass(v, first - v->next, NULL, err) : damaged(err);
}

static needle_status arrive(needle__values *v, size_t next)
{
    v->next = next;
    v->placed = true;
    return NEEDLE_OK;
}

needle_status needle__values_read(needle__values *v, size_t first, size_t count, needle__sink sink,
                                  needle_error *err)
{
    uint8_t encoding = v->ref.page->encoding;
    if (encoding == NEEDLE__ENCODING_PLAIN && v->leaf->width > 0)
        return read_fixed(v, first, count, sink.data, err);
    if (encoding == NEEDLE__ENCODING_PLAIN && v->leaf->physical == NEEDLE__PHYSICAL_BOOLEAN)
        return read_bits(v, first, count, sink.data, err);
    if (encoding == NEEDLE__ENCODING_BYTE_STREAM_SPLIT)
        return read_split(v, first, count, sink.data, err);
    NEEDLE__TRY(seek(v, first, err));
    NEEDLE__TRY(pass(v, count, &sink, err));
    return arrive(v, first + count);
}

needle_status needle__values_indices(needle__values *v, size_t first, size_t count, uint32_t *out,
                                     needle_error *err)
{
    NEEDLE__TRY(seek(v, first, err));
    NEEDLE__TRY(needle__hybrid_read(&v->hybrid, out, count, err));
    return arrive(v, first + count);
}
