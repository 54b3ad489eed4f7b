#include "parquet/encoding/delta.h"

#include "base/memory.h"

static needle_status damaged(needle_error *err)
{
    return needle__fail(err, NEEDLE_ECORRUPT, "its delta encoding is damaged");
}

needle_status needle__delta_resume(needle__delta *d, needle__window *window, size_t offset, uint32_t shape,
                                   uint64_t last, uint64_t left, needle_error *err)
{
    d->window = window;
    d->offset = offset;
    d->shape = shape;
    d->left = left;
    d->last = last;
    d->at_first = false;
    d->miniblock = needle__delta_miniblocks(d);
    d->packed_left = 0;
    bool valid = needle__delta_block_values(d) > 0 && d->miniblock <= NEEDLE__DELTA_MAX_MINIBLOCKS &&
                 (shape >> NEEDLE__DELTA_SHAPE_SHIFT) % 8 == 0;
    return valid ? NEEDLE_OK : damaged(err);
}

needle_status needle__delta_start(needle__delta *d, needle__window *window, size_t offset, needle_error *err)
{
    uint64_t block_values, miniblocks, count, first;
    NEEDLE__TRY(needle__window_varint(window, &offset, &block_values, err));
    NEEDLE__TRY(needle__window_varint(window, &offset, &miniblocks, err));
    NEEDLE__TRY(needle__window_varint(window, &offset, &count, err));
    NEEDLE__TRY(needle__window_varint(window, &offset, &first, err));
    if (miniblocks == 0 || miniblocks > NEEDLE__DELTA_MAX_MINIBLOCKS || block_values % miniblocks != 0 ||
        block_values / miniblocks > UINT32_MAX >> NEEDLE__DELTA_SHAPE_SHIFT || count > UINT32_MAX)
        return damaged(err);
    uint32_t shape = (uint32_t)(block_values / miniblocks << NEEDLE__DELTA_SHAPE_SHIFT | miniblocks);
    NEEDLE__TRY(
        needle__delta_resume(d, window, offset, shape, (uint64_t)needle__unzigzag(first), count, err));
    d->at_first = count > 0;
    return NEEDLE_OK;
}

static needle_status next_miniblock(needle__delta *d, needle_error *err)
{
    size_t miniblocks = needle__delta_miniblocks(d);
    if (d->miniblock == miniblocks) {
        const uint8_t *widths;
        NEEDLE__TRY(needle__window_varint(d->window, &d->offset, &d->min_delta, err));
        d->min_delta = (uint64_t)needle__unzigzag(d->min_delta);
        NEEDLE__TRY(needle__window_need(d->window, d->offset, miniblocks, &widths, err));
        memcpy(d->widths, widths, miniblocks);
        d->offset += miniblocks;
        d->miniblock = 0;
    }
    d->width = d->widths[d->miniblock++];
    d->packed_left = d->shape >> NEEDLE__DELTA_SHAPE_SHIFT;
    d->bit = (uint64_t)d->offset * 8;
    d->offset += d->packed_left / 8 * d->width;
    return d->width <= 64 ? NEEDLE_OK : damaged(err);
}

static inline void put(uint8_t *out, size_t width, size_t i, uint64_t value)
{
    if (out && width == 8)
        memcpy(out + i * 8, &value, 8);
    else if (out)
        memcpy(out + i * 4, &value, 4);
}

/* Decodes `count` values of the current miniblock into places `at` and on. */
static needle_status unpack(needle__delta *d, uint8_t *out, size_t width, size_t at, size_t count,
                            needle_error *err)
{
    static const uint8_t zeros[16];
    const uint8_t *bits = zeros;
    size_t bit = d->bit % 8, step = d->width;
    if (step > 0)
        NEEDLE__TRY(needle__window_need(d->window, d->bit / 8, (bit + count * step + 7) / 8, &bits, err));
    uint64_t mask = step < 64 ? ((uint64_t)1 << step) - 1 : UINT64_MAX, last = d->last,
             min_delta = d->min_delta;
    for (size_t i = 0; i < count; i++, bit += step) {
        uint64_t word = needle__load64(bits + bit / 8) >> bit % 8;
        if (step > 57)
            word |= (uint64_t)bits[bit / 8 + 8] << 1 << (63 - bit % 8);
        last += min_delta + (word & mask);
        put(out, width, at + i, last);
    }
    d->last = last;
    d->bit += count * step;
    d->packed_left -= count;
    return NEEDLE_OK;
}

needle_status needle__delta_read(needle__delta *d, uint8_t *out, size_t width, size_t count,
                                 needle_error *err)
{
    if (count > d->left)
        return damaged(err);
    d->left -= count;
    size_t done = 0;
    if (count > 0 && d->at_first) {
        d->at_first = false;
        put(out, width, done++, d->last);
    }
    while (done < count) {
        if (d->packed_left == 0)
            NEEDLE__TRY(next_miniblock(d, err));
        size_t step = NEEDLE__MIN(count - done, d->packed_left);
        NEEDLE__TRY(unpack(d, out, width, done, step, err));
        done += step;
    }
    return NEEDLE_OK;
}

needle_status needle__delta_end(needle__window *window, size_t offset, size_t *end, needle_error *err)
{
    needle__delta d;
    NEEDLE__TRY(needle__delta_start(&d, window, offset, err));
    for (uint64_t done = 1; done < d.left; done += d.packed_left)
        NEEDLE__TRY(next_miniblock(&d, err));
    *end = NEEDLE__MIN(d.offset, window->size);
    return NEEDLE_OK;
}
