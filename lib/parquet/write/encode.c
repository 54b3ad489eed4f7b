#include "parquet/write/encode.h"

#include "base/memory.h"

enum { GROUP = 8, DELTA_BLOCK = 128, MINIBLOCKS = 4, MINIBLOCK = DELTA_BLOCK / MINIBLOCKS, SHORT_COPY = 48 };

/* Packs bits from the least significant up. It stores whole words, so it needs a buffer's slack. */
typedef struct {
    uint8_t *next;
    uint64_t pending;
    unsigned used; /* bits of `pending`; below 8 between calls */
} packer;

static inline void pack(packer *p, uint64_t value, unsigned width) /* at most 56 */
{
    p->pending |= value << p->used;
    p->used += width;
    memcpy(p->next, &p->pending, sizeof p->pending);
    p->next += p->used >> 3;
    p->pending >>= p->used & ~7U;
    p->used &= 7;
}

void needle__encode_plain(const needle__out_values *values, size_t first, size_t end, needle__buf *out)
{
    size_t size = needle__out_plain_size(values, first, end);
    uint8_t *to = needle__buf_extend(out, size);
    if (!to || size == 0)
        return;
    if (values->width) {
        memcpy(to, values->data + first * values->width, size);
        return;
    }
    const int32_t *offsets = values->offsets;
    int32_t total = offsets[values->count];
    for (size_t i = first; i < end; i++) {
        int32_t length = offsets[i + 1] - offsets[i];
        memcpy(to, &length, 4);
        if (length <= SHORT_COPY && total - offsets[i] >= SHORT_COPY)
            memcpy(to + 4, values->data + offsets[i], SHORT_COPY); /* a fixed size needs no call */
        else
            memcpy(to + 4, values->data + offsets[i], (size_t)length);
        to += 4 + (size_t)length;
    }
}

void needle__encode_booleans(const needle__out_values *values, size_t first, size_t end, needle__buf *out)
{
    uint8_t *to = needle__buf_extend(out, (end - first + 7) / 8);
    for (size_t i = first; to && i < end; i += 8) {
        uint64_t bytes = 0;
        memcpy(&bytes, values->data + i, NEEDLE__MIN(end - i, 8));
        *to++ = (uint8_t)(bytes * UINT64_C(0x0102040810204080) >> 56); /* gathers each byte's low bit */
    }
}

void needle__encode_split(const needle__out_values *values, size_t first, size_t end, needle__buf *out)
{
    size_t width = values->width;
    uint8_t *to = needle__buf_extend(out, (end - first) * width);
    for (size_t byte = 0; to && byte < width; byte++) {
        for (size_t i = first; i < end; i++)
            *to++ = values->data[i * width + byte];
    }
}

static inline int64_t integer_at(const needle__out_values *values, size_t i)
{
    return values->width == 4 ? (int32_t)needle__load32(values->data + 4 * i)
                              : (int64_t)needle__load64(values->data + 8 * i);
}

/* The `count` values after `previous`. Differences wrap at the width of the type. */
static void delta_block(const needle__out_values *values, size_t previous, size_t count, needle__buf *out)
{
    if (!needle__buf_reserve(out, NEEDLE__VARINT_MAX + MINIBLOCKS + DELTA_BLOCK * 8))
        return;
    int64_t deltas[DELTA_BLOCK], least = INT64_MAX;
    for (size_t i = 0; i < count; i++) {
        uint64_t delta =
            (uint64_t)integer_at(values, previous + i + 1) - (uint64_t)integer_at(values, previous + i);
        deltas[i] = values->width == 4 ? (int32_t)delta : (int64_t)delta;
        least = NEEDLE__MIN(least, deltas[i]);
    }
    for (size_t i = count; i < DELTA_BLOCK; i++)
        deltas[i] = least;

    uint8_t *widths = needle__put_varint(out->data + out->size, needle__zigzag(least));
    memset(widths, 0, MINIBLOCKS);
    packer p = {.next = widths + MINIBLOCKS};
    for (size_t first = 0; first < count; first += MINIBLOCK) {
        uint64_t all = 0;
        for (size_t i = first; i < first + MINIBLOCK; i++)
            all |= (uint64_t)deltas[i] - (uint64_t)least;
        unsigned width = needle__bits_needed(all);
        *widths++ = (uint8_t)width;
        for (size_t i = first; i < first + MINIBLOCK; i++) {
            uint64_t value = (uint64_t)deltas[i] - (uint64_t)least;
            if (width > 56) {
                pack(&p, value & UINT32_MAX, 32);
                pack(&p, value >> 32, width - 32);
            } else {
                pack(&p, value, width);
            }
        }
    }
    out->size = (size_t)(p.next - out->data);
}

void needle__encode_delta(const needle__out_values *values, size_t first, size_t end, needle__buf *out,
                          needle__buf *blocks)
{
    needle__buf_varint(out, DELTA_BLOCK);
    needle__buf_varint(out, MINIBLOCKS);
    needle__buf_varint(out, end - first);
    needle__buf_varint(out, needle__zigzag(first < end ? integer_at(values, first) : 0));
    for (size_t at = first; at + 1 < end; at += DELTA_BLOCK) {
        if (blocks && at > first)
            needle__cuts_add(blocks, out->size);
        delta_block(values, at, NEEDLE__MIN(end - at - 1, DELTA_BLOCK), out);
    }
}

static void repeated_run(uint32_t value, size_t count, unsigned width, needle__buf *out)
{
    needle__buf_varint(out, (uint64_t)count << 1);
    needle__buf_append(out, &value, (width + 7) / 8);
}

static void packed_run(const uint32_t *values, size_t count, unsigned width, needle__buf *out)
{
    size_t groups = (count + GROUP - 1) / GROUP;
    if (groups == 0)
        return;
    needle__buf_varint(out, (uint64_t)groups << 1 | 1);
    packer p = {.next = needle__buf_extend(out, groups * width)};
    if (!p.next)
        return;
    for (size_t i = 0; i < count; i++)
        pack(&p, values[i], width);
    for (size_t i = count; i < groups * GROUP; i++)
        pack(&p, 0, width);
}

static inline size_t run_length(const uint32_t *values, size_t count)
{
    size_t length = 1;
    while (length < count && values[length] == values[0])
        length++;
    return length;
}

void needle__encode_runs(const uint32_t *values, size_t count, unsigned width, bool last, needle__buf *out)
{
    /* A repeat pays once its packed bits outweigh its value and two run headers. */
    size_t worthwhile = (16 + 8 * ((width + 7) / 8)) / NEEDLE__MAX(width, 1) + 1, packed = 0, at = 0;
    while (count - at >= GROUP) {
        bool likely = count - at >= worthwhile && values[at] == values[at + worthwhile - 1];
        size_t length = likely ? run_length(values + at, count - at) : 0;
        if (length < worthwhile) {
            at += GROUP;
            continue;
        }
        packed_run(values + packed, at - packed, width, out);
        repeated_run(values[at], length, width, out);
        packed = at += length;
    }
    if (last && at < count && run_length(values + at, count - at) < count - at)
        at = count;
    packed_run(values + packed, at - packed, width, out);
    for (size_t length; at < count; at += length) {
        length = run_length(values + at, count - at);
        repeated_run(values[at], length, width, out);
    }
}

void needle__encode_levels(const uint8_t *levels, size_t count, uint8_t max, needle__buf *scratch,
                           needle__buf *out)
{
    size_t start = out->size;
    scratch->size = 0;
    uint32_t *wide = (uint32_t *)(void *)needle__buf_extend(scratch, levels ? count * sizeof *wide : 0);
    if (!wide || !needle__buf_zeros(out, 4)) {
        out->failed = true;
        return;
    }
    if (levels) {
        for (size_t i = 0; i < count; i++)
            wide[i] = levels[i];
        needle__encode_runs(wide, count, needle__bits_needed(max), true, out);
    } else {
        repeated_run(max, count, needle__bits_needed(max), out);
    }
    uint32_t size = (uint32_t)(out->size - start - 4);
    memcpy(out->data + start, &size, sizeof size);
}
