#include "index/format/posting.h"

#include <assert.h>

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

static inline bool next_range(needle__bytes *in, needle__row_range *row_range, bool *more)
{
    uint64_t head, extra = 0;
    if (!needle__bytes_varint(in, &head) || (head & LONGER && !needle__bytes_varint(in, &extra)))
        return false;
    row_range->first += row_range->count + (head >> 2);
    row_range->count = head & LONGER ? extra + 2 : 1;
    *more = head & MORE;
    return (row_range->first | extra) >> ROW_BITS == 0;
}

static bool read_row_ranges(needle__bytes *in, needle__posting *posting)
{
    uint64_t step;
    if (in->left > 0 && *in->next & 1) {
        uint32_t word;
        if (!needle__bytes_copy(in, &word, sizeof word))
            return false;
        posting->file += (word >> 1) % (1 << STEP_BITS);
        posting->last =
            (needle__row_range){word >> FIRST_SHIFT, (word >> COUNT_SHIFT) % (1 << COUNT_BITS) + 1};
        posting->range_count = 1;
        return true;
    }
    if (!needle__bytes_varint(in, &step) || step >> 1 > UINT32_MAX)
        return false;
    posting->file += step >> 1;
    posting->row_ranges = *in;
    for (bool more = true; more; posting->range_count++) {
        if (!next_range(in, &posting->last, &more))
            return false;
    }
    posting->row_ranges.left -= in->left;
    return true;
}

bool needle__posting_next(needle__bytes *in, bool covering, needle__posting *posting)
{
    *posting = (needle__posting){.file = posting->file};
    return read_row_ranges(in, posting) && (!covering || needle__bytes_sized(in, &posting->covering));
}

void needle__posting_row_ranges(const needle__posting *posting, needle__row_range *out)
{
    assert(posting->range_count > 0);
    needle__bytes in = posting->row_ranges;
    needle__row_range row_range = {0};
    bool more;
    for (size_t i = 0; i + 1 < posting->range_count; i++) {
        next_range(&in, &row_range, &more);
        out[i] = row_range;
    }
    out[posting->range_count - 1] = posting->last;
}

uint64_t needle__posting_body_rows(needle__bytes body)
{
    needle__row_range row_range = {0};
    uint64_t rows = 0;
    for (bool more = true; more && next_range(&body, &row_range, &more);)
        rows += row_range.count;
    return rows;
}

bool needle__posting_append(uint64_t step, needle__bytes body, needle__buf *out)
{
    assert(body.left > 0 && step <= UINT32_MAX);
    if (!needle__buf_reserve(out, NEEDLE__VARINT_MAX + body.left))
        return false;
    uint8_t *end = out->data + out->size;
    needle__bytes rest = body;
    needle__row_range row_range = {0};
    bool more;
    if (step >> STEP_BITS == 0 && next_range(&rest, &row_range, &more) && !more &&
        row_range.first >> FIRST_BITS == 0 && (row_range.count - 1) >> COUNT_BITS == 0 &&
        body.left - rest.left >= sizeof(uint32_t) - 1) {
        uint32_t word =
            (uint32_t)(row_range.first << FIRST_SHIFT | (row_range.count - 1) << COUNT_SHIFT | step << 1 | 1);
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

void needle__posting_encode(const needle__row_range *row_ranges, size_t count, needle__buf *out)
{
    uint64_t end = 0;
    for (size_t i = 0; i < count; i++) {
        bool longer = row_ranges[i].count > 1;
        needle__buf_varint(out, (row_ranges[i].first - end) << 2 | (i + 1 < count ? MORE : 0) |
                                    (longer ? LONGER : 0));
        if (longer)
            needle__buf_varint(out, row_ranges[i].count - 2);
        end = row_ranges[i].first + row_ranges[i].count;
    }
}
