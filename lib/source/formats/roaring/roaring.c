#include "source/formats/roaring/roaring.h"

/* From the Roaring format specification. */
enum {
    COOKIE_WITHOUT_RUNS = 12346,
    COOKIE_WITH_RUNS = 12347,
    OFFSETS_FROM = 4,     /* a bitmap with runs and fewer containers stores no offsets */
    LARGEST_ARRAY = 4096, /* a container with more values is a bitset */
    CONTAINER_SPAN = 65536
};

typedef struct {
    needle__bytes in;
    needle__buf *ranges;
    uint64_t next; /* the lowest row that may follow */
    uint64_t count;
} decoder;

void needle__row_ranges_append(needle__buf *ranges, uint64_t first, uint64_t count)
{
    needle__row_range *last =
        ranges->size > 0 ? (needle__row_range *)(void *)(ranges->data + ranges->size) - 1 : NULL;
    if (last && last->first + last->count == first)
        last->count += count;
    else
        needle__buf_append(ranges, &(needle__row_range){first, count}, sizeof(needle__row_range));
}

static bool emit(decoder *d, uint64_t first, uint64_t count)
{
    if (first < d->next)
        return false;
    needle__row_ranges_append(d->ranges, first, count);
    d->next = first + count;
    d->count += count;
    return true;
}

static bool read_array(decoder *d, uint64_t base, uint32_t count)
{
    for (uint16_t value; count > 0; count--) {
        if (!needle__bytes_copy(&d->in, &value, sizeof value) || !emit(d, base + value, 1))
            return false;
    }
    return true;
}

static bool read_bitset(decoder *d, uint64_t base)
{
    for (uint64_t word, start = 0; start < CONTAINER_SPAN; start += 64) {
        if (!needle__bytes_copy(&d->in, &word, sizeof word))
            return false;
        for (; word; word &= word - 1) {
            if (!emit(d, base + start + (uint64_t)__builtin_ctzll(word), 1))
                return false;
        }
    }
    return true;
}

static bool read_runs(decoder *d, uint64_t base)
{
    uint16_t count, run[2]; /* the first value, and how many follow it */
    if (!needle__bytes_copy(&d->in, &count, sizeof count))
        return false;
    for (; count > 0; count--) {
        if (!needle__bytes_copy(&d->in, run, sizeof run) || run[0] + run[1] >= CONTAINER_SPAN ||
            !emit(d, base + run[0], run[1] + 1U))
            return false;
    }
    return true;
}

/* One 32-bit bitmap, whose values are added to `high`. */
static bool read_bitmap(decoder *d, uint64_t high)
{
    uint32_t cookie, containers;
    const uint8_t *is_run = NULL, *headers, *offsets;
    if (!needle__bytes_copy(&d->in, &cookie, sizeof cookie))
        return false;
    if ((cookie & UINT16_MAX) == COOKIE_WITH_RUNS) {
        containers = (cookie >> 16) + 1;
        if (!needle__bytes_take(&d->in, (containers + 7) / 8, &is_run))
            return false;
    } else if (cookie != COOKIE_WITHOUT_RUNS || !needle__bytes_copy(&d->in, &containers, sizeof containers)) {
        return false;
    }
    size_t table_size = containers * sizeof(uint32_t);
    if (!needle__bytes_take(&d->in, table_size, &headers) ||
        ((!is_run || containers >= OFFSETS_FROM) && !needle__bytes_take(&d->in, table_size, &offsets)))
        return false;

    for (size_t i = 0; i < containers; i++) {
        uint32_t header = needle__load32(headers + i * sizeof header), count = (header >> 16) + 1;
        uint64_t base = high + (uint64_t)(header & UINT16_MAX) * CONTAINER_SPAN, before = d->count;
        bool read;
        if (is_run && is_run[i / 8] >> (i % 8) & 1)
            read = read_runs(d, base);
        else
            read = count <= LARGEST_ARRAY ? read_array(d, base, count) : read_bitset(d, base);
        if (!read || d->count - before != count)
            return false;
    }
    return true;
}

static bool read_bitmaps(decoder *d)
{
    uint64_t count;
    if (!needle__bytes_copy(&d->in, &count, sizeof count))
        return false;
    for (uint32_t key; count > 0; count--) {
        if (!needle__bytes_copy(&d->in, &key, sizeof key) || key > INT32_MAX ||
            !read_bitmap(d, (uint64_t)key << 32))
            return false;
    }
    return d->in.left == 0;
}

needle_status needle__roaring64_decode(needle__bytes bitmap, needle__buf *ranges, uint64_t *cardinality,
                                       needle_error *err)
{
    decoder d = {.in = bitmap, .ranges = ranges};
    if (!read_bitmaps(&d))
        return needle__fail(err, NEEDLE_ECORRUPT, "its bitmap is corrupt");
    *cardinality = d.count;
    return needle__buf_status(ranges, err);
}
