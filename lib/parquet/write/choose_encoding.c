/* Chooses the encoding of a column chunk from its values. The candidates are tried on a sample, and the
 * best candidate is weighed against a dictionary of the whole chunk. */
#include "base/memory.h"
#include "parquet/write/chunk.h"
#include "parquet/write/encode.h"

enum { SAMPLE = 2048, SMALL_GROUP_SAMPLE = 512, DICTIONARY_LIMIT = 1 << 20, KEY_DICTIONARY_LIMIT = 16 << 20 };

typedef struct {
    needle__encoding encoding;
    size_t plain, stored; /* estimates for the whole chunk */
} trial;

static needle_status try_encoding(const needle__layout *layout, needle__out_worker *w,
                                  needle__encoding encoding, trial *out, needle_error *err)
{
    const needle__out_values *values = &w->shredded.values;
    size_t sample = layout->group_bytes > 0 ? SMALL_GROUP_SAMPLE : SAMPLE;
    size_t count = NEEDLE__MIN(values->count, sample), first = (values->count - count) / 2;
    w->scratch.size = w->seen.size = 0;
    if (encoding == NEEDLE__ENCODING_DELTA_BINARY_PACKED)
        needle__encode_delta(values, first, first + count, &w->scratch, NULL);
    else if (encoding == NEEDLE__ENCODING_BYTE_STREAM_SPLIT)
        needle__encode_split(values, first, first + count, &w->scratch);
    else
        needle__encode_plain(values, first, first + count, &w->scratch);
    NEEDLE__TRY(needle__buf_status(&w->scratch, err));
    NEEDLE__TRY(needle__compress(&w->compressor, needle__buf_bytes(&w->scratch), &w->seen, err));
    *out = (trial){encoding, w->scratch.size * values->count / count, w->seen.size * values->count / count};
    return NEEDLE_OK;
}

static needle_status best_direct(const needle__out_rows *rows, const needle__out_leaf *leaf,
                                 needle__out_worker *w, trial *best, needle_error *err)
{
    size_t size = needle__out_plain_size(&w->shredded.values, 0, w->shredded.values.count);
    *best = (trial){NEEDLE__ENCODING_PLAIN, size, size};
    bool integers = leaf->physical == NEEDLE__PHYSICAL_INT32 || leaf->physical == NEEDLE__PHYSICAL_INT64;
    /* Polars fails on deltas in a required field whose parent is null in only some pages. */
    integers &= leaf->field->nullable || w->shredded.values.count == w->shredded.entry_count;
    integers &= !rows->layout->no_deltas;
    bool floats = leaf->physical == NEEDLE__PHYSICAL_FLOAT || leaf->physical == NEEDLE__PHYSICAL_DOUBLE;
    /* A lookup would read each of the split streams on its own. */
    if (!integers && !(floats && rows->allow_split && !rows->layout->keyed))
        return NEEDLE_OK;
    trial other;
    NEEDLE__TRY(try_encoding(rows->layout, w, NEEDLE__ENCODING_PLAIN, best, err));
    NEEDLE__TRY(try_encoding(
        rows->layout, w, integers ? NEEDLE__ENCODING_DELTA_BINARY_PACKED : NEEDLE__ENCODING_BYTE_STREAM_SPLIT,
        &other, err));
    /* Deltas are as small in a small frame, and mostly need no decompression, so they win a near tie. */
    size_t divisor = rows->layout->keyed ? 4 : 16;
    size_t slack = integers ? best->stored / divisor : 0;
    if (other.stored < best->stored + slack)
        *best = other;
    return NEEDLE_OK;
}

needle_status needle__out_choose_encoding(const needle__out_rows *rows, const needle__out_leaf *leaf,
                                          needle__out_worker *worker, needle__encoding *out,
                                          needle_error *err)
{
    const needle__out_values *values = &worker->shredded.values;
    *out = NEEDLE__ENCODING_PLAIN;
    if (values->count == 0 || leaf->physical == NEEDLE__PHYSICAL_BOOLEAN)
        return NEEDLE_OK;
    trial direct;
    NEEDLE__TRY(best_direct(rows, leaf, worker, &direct, err));
    *out = direct.encoding;
    if (rows->layout->interleaved)
        return NEEDLE_OK; /* a dictionary lies elsewhere, and would take a second request */

    /* For a lookup a dictionary means another read, so it must halve the size. The key is rarely read. */
    size_t budget = rows->layout->keyed && !leaf->key ? direct.plain / 2 : direct.plain;
    size_t limit = leaf->key ? KEY_DICTIONARY_LIMIT : DICTIONARY_LIMIT;
    needle__out_dictionary *d = &worker->dictionary;
    NEEDLE__TRY(needle__out_dictionary_build(d, values, NEEDLE__MIN(budget, limit), err));
    if (d->count == 0)
        return NEEDLE_OK;
    size_t bits = NEEDLE__MAX(needle__bits_needed(d->count - 1), 1);
    size_t indices = NEEDLE__MIN(values->count * bits / 8, d->runs * (1 + (bits + 7) / 8));
    if (d->plain_size + indices < budget)
        *out = NEEDLE__ENCODING_RLE_DICTIONARY;
    return NEEDLE_OK;
}
