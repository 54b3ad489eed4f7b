#include "index/format/posting.h"

#include "base/memory.h"

enum { LONGER = 1, MORE = 2, ROW_BITS = 61 };

/* The packed word, from its lowest bit: a 1, the step, the rows less one, and the first row. */
enum {
    STEP_BITS = 5,
    COUNT_BITS = 6,
    FIRST_BITS = 20,
    COUNT_SHIFT = 1 + STEP_BITS,
    FIRST_SHIFT = 32 - FIRST_BITS
};

static inline bool next_run(needle__bytes *in, needle__row_range *run, bool *more)
{
    uint64_t head, extra = 0;
    if (!needle__bytes_varint(in, &head) || (head & LONGER && !needle__bytes_varint(in, &extra)))
        return false;
    run->first += run->count + (head >> 2);
    run->count = head & LONGER ? extra + 2 : 1;
    *more = head & MORE;
    return (run->first | extra) >> ROW_BITS == 0;
}

static bool read_runs(needle__bytes *in, needle__posting *piece)
{
    uint64_t step;
    if (in->left > 0 && *in->next & 1) {
        uint32_t word;
        if (!needle__bytes_copy(in, &word, sizeof word))
            return false;
        piece->file += (word >> 1) % (1 << STEP_BITS);
        piece->last = (needle__row_range){word >> FIRST_SHIFT, (word >> COUNT_SHIFT) % (1 << COUNT_BITS) + 1};
        piece->run_count = 1;
        return true;
    }
    if (!needle__bytes_varint(in, &step) || step >> 1 > UINT32_MAX)
        return false;
    piece->file += step >> 1;
    piece->runs = *in;
    for (bool more = true; more; piece->run_count++) {
        if (!next_run(in, &piece->last, &more))
            return false;
    }
    piece->runs.left -= in->left;
    return true;
}

bool needle__posting_next(needle__bytes *in, bool covering, needle__posting *piece)
{
    *piece = (needle__posting){.file = piece->file};
    return read_runs(in, piece) && (!covering || needle__bytes_sized(in, &piece->covering));
}

void needle__posting_row_ranges(const needle__posting *piece, needle__row_range *out)
{
    needle__bytes in = piece->runs;
    needle__row_range run = {0};
    bool more;
    for (size_t i = 0; i + 1 < piece->run_count; i++) {
        next_run(&in, &run, &more);
        out[i] = run;
    }
    out[piece->run_count - 1] = piece->last;
}

bool needle__posting_append(uint64_t step, needle__bytes body, needle__buf *out)
{
    if (!needle__buf_reserve(out, NEEDLE__VARINT_MAX + body.left))
        return false;
    uint8_t *end = out->data + out->size;
    needle__bytes rest = body;
    needle__row_range run = {0};
    bool more;
    if (step >> STEP_BITS == 0 && next_run(&rest, &run, &more) && !more && run.first >> FIRST_BITS == 0 &&
        (run.count - 1) >> COUNT_BITS == 0 && body.left - rest.left >= sizeof(uint32_t) - 1) {
        uint32_t word = (uint32_t)(run.first << FIRST_SHIFT | (run.count - 1) << COUNT_SHIFT | step << 1 | 1);
        end = mempcpy(end, &word, sizeof word);
        body = rest;
    } else {
        end = needle__put_varint(end, step << 1);
    }
    if (body.left > 0)
        end = mempcpy(end, body.next, body.left);
    out->size = (size_t)(end - out->data);
    return true;
}

void needle__posting_encode(const needle__row_range *runs, size_t count, needle__buf *out)
{
    uint64_t end = 0;
    for (size_t i = 0; i < count; i++) {
        bool longer = runs[i].count > 1;
        needle__buf_varint(out,
                           (runs[i].first - end) << 2 | (i + 1 < count ? MORE : 0) | (longer ? LONGER : 0));
        if (longer)
            needle__buf_varint(out, runs[i].count - 2);
        end = runs[i].first + runs[i].count;
    }
}

size_t needle__row_ranges_join(needle__row_range *runs, size_t count)
{
    size_t last = 0;
    for (size_t i = 1; i < count; i++) {
        if (runs[i].first > runs[last].first + runs[last].count)
            runs[++last] = runs[i];
        else
            runs[last].count =
                NEEDLE__MAX(runs[last].count, runs[i].first + runs[i].count - runs[last].first);
    }
    return count > 0 ? last + 1 : 0;
}

static int compare_runs(const void *left, const void *right)
{
    const needle__row_range *a = left, *b = right;
    return (a->first > b->first) - (a->first < b->first);
}

size_t needle__row_ranges_order(needle__row_range *runs, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        if (runs[i].first < runs[i - 1].first) {
            qsort(runs, count, sizeof *runs, compare_runs);
            break;
        }
    }
    return needle__row_ranges_join(runs, count);
}

size_t needle__row_ranges_seek(needle__row_ranges runs, uint64_t row)
{
    size_t low = 0, high = runs.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (runs.items[middle].first + runs.items[middle].count <= row)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

size_t needle__row_ranges_subtract(needle__row_ranges runs, needle__row_ranges mask, needle__row_range *out)
{
    size_t count = 0;
    for (size_t i = 0; i < runs.count; i++) {
        uint64_t row = runs.items[i].first, end = row + runs.items[i].count;
        for (size_t at = needle__row_ranges_seek(mask, row); row < end; at++) {
            bool cut = at < mask.count && mask.items[at].first < end;
            uint64_t stop = cut ? mask.items[at].first : end;
            if (stop > row && out)
                out[count] = (needle__row_range){row, stop - row};
            count += stop > row;
            row = cut ? NEEDLE__MAX(row, stop + mask.items[at].count) : end;
        }
    }
    return count;
}

uint64_t needle__row_ranges_rows(needle__row_ranges runs)
{
    uint64_t rows = 0;
    for (size_t i = 0; i < runs.count; i++)
        rows += runs.items[i].count;
    return rows;
}
