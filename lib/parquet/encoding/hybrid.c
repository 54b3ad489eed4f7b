#include "parquet/encoding/hybrid.h"

#include "base/memory.h"
#include "parquet/encoding/bits.h"

void needle__hybrid_start(needle__hybrid *h, needle__window *window, unsigned width, size_t offset,
                          uint64_t packed_left)
{
    packed_left = NEEDLE__MIN(packed_left, (uint64_t)UINT32_MAX * 8);
    *h = (needle__hybrid){.window = window,
                          .width = width,
                          .next_header = offset + packed_left / 8 * width,
                          .left = packed_left,
                          .packed = true,
                          .bit = (uint64_t)offset * 8};
    /* Values of no width are all 0, whatever runs follow. */
    if (width == 0)
        *h = (needle__hybrid){.window = window, .next_header = offset, .left = UINT64_MAX};
}

needle_status needle__hybrid_next_run(needle__hybrid *h, needle_error *err)
{
    uint64_t header;
    NEEDLE__TRY(needle__window_varint(h->window, &h->next_header, &header, err));
    if (header > UINT32_MAX)
        return needle__fail(err, NEEDLE_ECORRUPT, "it holds a run that is too long");
    h->packed = header & 1;
    h->left = header >> 1;
    if (h->packed) {
        h->bit = (uint64_t)h->next_header * 8;
        h->next_header += h->left * h->width;
        h->left *= 8;
        return NEEDLE_OK;
    }
    const uint8_t *bytes;
    size_t size = (h->width + 7) / 8;
    NEEDLE__TRY(needle__window_need(h->window, h->next_header, size, &bytes, err));
    h->value = (uint32_t)(needle__load32(bytes) & (((uint64_t)1 << size * 8) - 1));
    h->next_header += size;
    return NEEDLE_OK;
}

/* Takes up to `count` values from one run. If they are packed and `bits` is given, they start at bit *first
 * of *bits. */
static inline needle_status take(needle__hybrid *h, size_t count, size_t *taken, const uint8_t **bits,
                                 size_t *first, needle_error *err)
{
    while (h->left == 0)
        NEEDLE__TRY(needle__hybrid_next_run(h, err));
    *taken = NEEDLE__MIN(count, h->left);
    h->left -= *taken;
    if (!h->packed)
        return NEEDLE_OK;
    uint64_t start = h->bit;
    h->bit += *taken * h->width;
    if (!bits)
        return NEEDLE_OK;
    *first = start % 8;
    return needle__window_need(h->window, start / 8, (h->bit + 7) / 8 - start / 8, bits, err);
}

needle_status needle__hybrid_read(needle__hybrid *h, uint32_t *out, size_t count, needle_error *err)
{
    const needle__bit_kernels *kernels = needle__bits();
    for (size_t taken, first = 0; count > 0; count -= taken, out += taken) {
        const uint8_t *bits = NULL;
        NEEDLE__TRY(take(h, count, &taken, &bits, &first, err));
        if (h->packed) {
            kernels->unpack(bits, first, h->width, out, taken);
            continue;
        }
        uint32_t value = h->value;
        for (size_t i = 0; i < taken; i++)
            out[i] = value;
    }
    return NEEDLE_OK;
}

/* A run's header of one or two bytes, which are all but the longest runs. */
typedef struct {
    size_t values;
    size_t body; /* its distance from the header */
    size_t size; /* with the header */
    bool packed;
} short_run;

/* Returns false unless the run at `offset` has a short header, has at most `count` values, and starts in the
 * window. The branches stay, because predicting them spares each run the wait for the one before. */
static inline bool peek_run(const needle__window *w, size_t offset, unsigned width, size_t count,
                            short_run *run)
{
    if (offset < w->start || offset + 2 > w->end)
        return false;
    const uint8_t *bytes = w->data + (offset - w->start);
    size_t header = bytes[0];
    run->body = 1;
    if (header >= 0x80) {
        header = (header & 0x7f) | (size_t)bytes[1] << 7;
        run->body = 2;
    }
    run->packed = header & 1;
    run->values = run->packed ? header / 2 * 8 : header / 2;
    run->size = run->body + (run->packed ? header / 2 * width : (width + 7) / 8);
    return header < 1 << 14 && run->values <= count;
}

/* Between two runs, passes whole runs of at most `count` values together, and returns how many are left. */
static size_t skip_runs(needle__hybrid *h, size_t count)
{
    const needle__window window = *h->window;
    size_t offset = h->next_header;
    for (short_run run; count > 0 && peek_run(&window, offset, h->width, count, &run); offset += run.size)
        count -= run.values;
    h->next_header = offset;
    return count;
}

/* The same for values of one bit, and adds the number of ones to *ones. */
static size_t count_runs(needle__hybrid *h, size_t count, size_t *ones)
{
    const needle__bit_kernels *kernels = needle__bits();
    const needle__window window = *h->window;
    size_t offset = h->next_header;
    for (short_run run;
         count > 0 && peek_run(&window, offset, 1, count, &run) && offset + run.size <= window.end;
         offset += run.size) {
        const uint8_t *body = window.data + (offset - window.start) + run.body;
        *ones += run.packed ? kernels->count_ones(body, 0, run.values) : (*body == 1) * run.values;
        count -= run.values;
    }
    h->next_header = offset;
    return count;
}

needle_status needle__hybrid_skip(needle__hybrid *h, size_t count, needle_error *err)
{
    for (size_t taken; count > 0; count -= taken) {
        if (h->left == 0 && (count = skip_runs(h, count)) == 0)
            break;
        NEEDLE__TRY(take(h, count, &taken, NULL, NULL, err));
    }
    return NEEDLE_OK;
}

needle_status needle__hybrid_count(needle__hybrid *h, size_t count, uint32_t wanted, size_t *equal,
                                   needle_error *err)
{
    const needle__bit_kernels *kernels = needle__bits();
    uint32_t values[512];
    *equal = 0;
    for (size_t taken, first = 0; count > 0; count -= taken) {
        const uint8_t *bits = NULL;
        if (h->left == 0 && h->width == 1 && wanted == 1 && (count = count_runs(h, count, equal)) == 0)
            break;
        NEEDLE__TRY(take(h, count, &taken, &bits, &first, err));
        if (!h->packed) {
            *equal += h->value == wanted ? taken : 0;
        } else if (h->width == 1) {
            size_t ones = kernels->count_ones(bits, first, taken);
            *equal += wanted ? ones : taken - ones;
        } else {
            for (size_t done = 0; done < taken; done += NEEDLE__COUNT(values)) {
                size_t step = NEEDLE__MIN(taken - done, NEEDLE__COUNT(values));
                kernels->unpack(bits, first + done * h->width, h->width, values, step);
                *equal += kernels->count_equal(values, step, wanted);
            }
        }
    }
    return NEEDLE_OK;
}
