#include "parquet/encoding/dictionary.h"

#include "base/memory.h"

enum {
    DENSE_SHARE = 8,   /* load it all once the indices number this share of the entries */
    NEAR_BYTES = 4096, /* fixed-width entries this close share a read */
    FEW = 24,          /* indices, for an insertion sort */
    SHORT_ENTRY = 32
};

void needle__dictionary_open(needle__dictionary *d, const needle__leaf *leaf, needle__page_input *input,
                             needle__page_ref ref)
{
    d->leaf = leaf;
    d->asked = 0;
    d->loaded = false;
    needle__page_loader_open(&d->loader, input, ref, needle__page_read_whole(ref, 0), true);
    needle__values_open(&d->values, leaf, ref, &d->loader.window);
}

void needle__dictionary_release(needle__dictionary *d)
{
    needle__page_loader_release(&d->loader);
    needle__values_release(&d->values);
    needle__buf_release(&d->data);
    needle__buf_release(&d->ends);
    needle__buf_release(&d->order);
}

static needle_status clear_entries(needle__dictionary *d, needle_error *err)
{
    d->data.size = d->ends.size = 0;
    return needle__buf_zeros(&d->ends, sizeof(int32_t)) ? NEEDLE_OK : needle__no_memory(err);
}

static needle_status load_all(needle__dictionary *d, needle_error *err)
{
    needle__page_ref ref = d->loader.ref;
    needle__page_loader_open(&d->loader, d->loader.input, ref, true, true);
    NEEDLE__TRY(clear_entries(d, err));
    NEEDLE__TRY(
        needle__values_read(&d->values, 0, ref.page->values, (needle__sink){&d->data, &d->ends}, err));
    d->loaded = true;
    if (d->loader.input->frugal) {
        needle__page_loader_release(&d->loader);
        needle__page_loader_open(&d->loader, d->loader.input, ref, true, true);
    }
    return NEEDLE_OK;
}

static int compare_words(const void *a, const void *b)
{
    uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;
    return (x > y) - (x < y);
}

static void sort_words(uint64_t *words, size_t count)
{
    if (count > FEW) {
        qsort(words, count, sizeof *words, compare_words);
        return;
    }
    for (size_t i = 1; i < count; i++) {
        uint64_t word = words[i];
        size_t at = i;
        for (; at > 0 && words[at - 1] > word; at--)
            words[at] = words[at - 1];
        words[at] = word;
    }
}

/* Loads the named entries in the order that they are stored in, and renumbers the indices to match. */
static needle_status load_some(needle__dictionary *d, uint32_t *indices, size_t count, needle_error *err)
{
    d->order.size = 0;
    uint64_t *order =
        (uint64_t *)needle__buf_extend(&d->order, count * sizeof *order); /* index, then place */
    if (!order)
        return needle__no_memory(err);
    NEEDLE__TRY(clear_entries(d, err));
    for (size_t i = 0; i < count; i++)
        order[i] = (uint64_t)indices[i] << 32 | i;
    sort_words(order, count);

    needle_status result = NEEDLE_OK;
    uint32_t entries = 0;
    for (size_t i = 0, near = 0; i < count; i++) {
        size_t index = order[i] >> 32;
        if (i == 0 || index != order[i - 1] >> 32) {
            for (near = NEEDLE__MAX(near, i);
                 near + 1 < count &&
                 ((order[near + 1] >> 32) - (order[near] >> 32)) * d->leaf->width < NEAR_BYTES;)
                near++;
            d->loader.window.ahead = ((order[near] >> 32) - index) * d->leaf->width;
            needle_status st =
                needle__values_read(&d->values, index, 1, (needle__sink){&d->data, &d->ends}, err);
            if (st != NEEDLE_OK && st != NEEDLE__NEED_MORE)
                return st;
            result = st == NEEDLE_OK ? result : st;
            entries++;
        }
        indices[(uint32_t)order[i]] = entries - 1;
    }
    return result;
}

static inline void gather_width(const uint8_t *entries, const uint32_t *indices, size_t count, size_t width,
                                uint8_t *room)
{
    for (size_t i = 0; i < count; i++)
        memcpy(room + i * width, entries + indices[i] * width, width);
}

static needle_status gather_fixed(const needle__dictionary *d, const uint32_t *indices, size_t count,
                                  needle__buf *data, needle_error *err)
{
    size_t width = NEEDLE__MAX(d->leaf->width, 1);
    uint8_t *room;
    NEEDLE__TRY(needle__sink_extend(data, count * width, &room, err));
    if (width == 4)
        gather_width(d->data.data, indices, count, 4, room);
    else if (width == 8)
        gather_width(d->data.data, indices, count, 8, room);
    else
        gather_width(d->data.data, indices, count, width, room);
    return NEEDLE_OK;
}

static needle_status gather_bytes(const needle__dictionary *d, const uint32_t *indices, size_t count,
                                  needle__sink sink, needle_error *err)
{
    const uint32_t *starts = (const uint32_t *)d->ends.data;
    uint32_t *ends = (uint32_t *)needle__buf_extend(sink.ends, count * sizeof *ends);
    if (!ends)
        return needle__no_memory(err);
    size_t end = sink.data->size;
    for (size_t i = 0; i < count; i++) {
        end += starts[indices[i] + 1] - starts[indices[i]];
        ends[i] = (uint32_t)end;
    }

    uint8_t *room;
    NEEDLE__TRY(needle__sink_extend(sink.data, end - sink.data->size, &room, err));
    const uint8_t *entries = d->data.data;
    for (size_t i = 0; i < count; i++) {
        size_t start = starts[indices[i]], size = starts[indices[i] + 1] - start;
        if (size <= SHORT_ENTRY)
            memcpy(room, entries + start, SHORT_ENTRY); /* both buffers have slack */
        else
            memcpy(room, entries + start, size);
        room += size;
    }
    return NEEDLE_OK;
}

needle_status needle__dictionary_gather(needle__dictionary *d, uint32_t *indices, size_t count,
                                        needle__sink sink, needle_error *err)
{
    uint32_t entries = d->loader.ref.page->values, highest = 0;
    for (size_t i = 0; i < count; i++)
        highest = NEEDLE__MAX(highest, indices[i]);
    if (highest >= entries)
        return needle__fail(err, NEEDLE_ECORRUPT, "it names entry %u of a dictionary of %u", highest,
                            entries);

    d->asked += count;
    if (!d->loaded)
        NEEDLE__TRY(d->asked >= entries / DENSE_SHARE ? load_all(d, err) : load_some(d, indices, count, err));
    if (d->leaf->physical == NEEDLE__PHYSICAL_BYTE_ARRAY)
        return gather_bytes(d, indices, count, sink, err);
    return gather_fixed(d, indices, count, sink.data, err);
}
