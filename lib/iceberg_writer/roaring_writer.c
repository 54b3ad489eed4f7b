/* Rows come as ranges, so every container is a run container. */
#include "iceberg_writer/roaring_writer.h"

#include "base/memory.h"

enum { RUN_COOKIE = 12347, FEWEST_WITH_OFFSETS = 4, CONTAINER_BITS = 16, BITMAP_BITS = 32 };

typedef struct {
    needle__row_ranges rows; /* those not yet encoded whole */
    uint64_t next;           /* the first row not yet encoded */
} source;

static void put16(needle__buf *out, uint64_t value)
{
    needle__buf_append(out, &(uint16_t){(uint16_t)value}, sizeof(uint16_t));
}

static void put32(needle__buf *out, uint64_t value)
{
    needle__buf_append(out, &(uint32_t){(uint32_t)value}, sizeof(uint32_t));
}

static void put_container(source *in, needle__buf *headers, needle__buf *bodies)
{
    uint64_t key = in->next >> CONTAINER_BITS, limit = (key + 1) << CONTAINER_BITS, cardinality = 0;
    size_t start = bodies->size;
    uint16_t runs = 0;
    put16(bodies, 0);
    for (; in->rows.count > 0 && in->next < limit; runs++) {
        uint64_t range_end = in->rows.items->first + in->rows.items->count;
        uint64_t end = NEEDLE__MIN(range_end, limit);
        put16(bodies, in->next);
        put16(bodies, end - in->next - 1);
        cardinality += end - in->next;
        in->next = end;
        if (end == range_end) {
            in->rows = (needle__row_ranges){in->rows.items + 1, in->rows.count - 1};
            in->next = in->rows.count > 0 ? in->rows.items->first : end;
        }
    }
    if (!bodies->failed)
        memcpy(bodies->data + start, &runs, sizeof runs);
    put16(headers, key);
    put16(headers, cardinality - 1);
}

static void put_bitmap(source *in, needle__buf *out)
{
    needle__buf headers = {0}, starts = {0}, bodies = {0};
    uint64_t key = in->next >> BITMAP_BITS;
    size_t count = 0, start = out->size + sizeof(uint32_t);
    for (; in->rows.count > 0 && in->next >> BITMAP_BITS == key; count++) {
        put32(&starts, bodies.size);
        put_container(in, &headers, &bodies);
    }
    put32(out, key);
    put32(out, RUN_COOKIE | (count - 1) << CONTAINER_BITS);
    for (size_t i = 0; i < count; i += 8)
        needle__buf_byte(out, (uint8_t)(0xff >> (8 - NEEDLE__MIN(count - i, 8))));
    needle__buf_append(out, headers.data, headers.size);
    size_t first_body = out->size + starts.size - start;
    for (size_t at = 0; count >= FEWEST_WITH_OFFSETS && at < starts.size; at += sizeof(uint32_t))
        put32(out, first_body + needle__load32(starts.data + at));
    needle__buf_append(out, bodies.data, bodies.size);
    out->failed |= headers.failed || starts.failed || bodies.failed;
    needle__buf_release(&headers);
    needle__buf_release(&starts);
    needle__buf_release(&bodies);
}

void needle__roaring64_encode(needle__row_ranges rows, needle__buf *out)
{
    source in = {rows, rows.count > 0 ? rows.items->first : 0};
    size_t start = out->size;
    uint64_t count = 0;
    needle__buf_zeros(out, sizeof count);
    for (; in.rows.count > 0; count++)
        put_bitmap(&in, out);
    if (!out->failed)
        memcpy(out->data + start, &count, sizeof count);
}
