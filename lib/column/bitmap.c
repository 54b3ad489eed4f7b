/* Builds and counts Arrow's bitmaps. The lowest bit of each byte comes first, and bits past the length are
 * 0. */
#include "base/memory.h"
#include "column/column.h"

/* Grows a bitmap that holds `length` bits by `count` zeros. */
static bool grow(needle__buf *bitmap, size_t length, size_t count)
{
    bitmap->size = (length + 7) / 8;
    return needle__buf_zeros(bitmap, (length + count + 7) / 8 - bitmap->size);
}

bool needle__bits_fill(needle__buf *bitmap, size_t length, bool value, size_t count)
{
    if (!grow(bitmap, length, count))
        return false;
    if (!value || count == 0)
        return true;
    size_t end = length + count;
    bitmap->data[length / 8] |= (uint8_t)(0xff << length % 8);
    memset(bitmap->data + length / 8 + 1, 0xff, bitmap->size - length / 8 - 1);
    if (end % 8)
        bitmap->data[end / 8] &= (uint8_t)((1U << end % 8) - 1);
    return true;
}

/* 1 to 56 bits from `first` on. It touches only the bytes that hold them, which may be a stranger's. */
static uint64_t load_bits(const uint8_t *bits, size_t first, size_t count)
{
    uint64_t word = 0;
    size_t bytes = (first % 8 + count + 7) / 8;
    for (size_t i = 0; i < bytes; i++)
        word |= (uint64_t)bits[first / 8 + i] << (8 * i);
    return word >> first % 8 & ((UINT64_C(1) << count) - 1);
}

enum { STEP = 56 };

static uint64_t next_bits(const uint8_t *bits, size_t first, size_t left)
{
    if (left < 64)
        return load_bits(bits, first, NEEDLE__MIN(left, STEP));
    return needle__load64(bits + first / 8) >> first % 8 & ((UINT64_C(1) << STEP) - 1);
}

/* Stores a whole word, for which a buffer's slack leaves room. */
static void put_bits(uint8_t *bits, size_t at, uint64_t word)
{
    word = word << at % 8 | bits[at / 8];
    memcpy(bits + at / 8, &word, sizeof word);
}

bool needle__bits_append(needle__buf *bitmap, size_t length, const uint8_t *bits, size_t first, size_t count)
{
    if (!grow(bitmap, length, count))
        return false;
    for (size_t i = 0; i < count; i += STEP)
        put_bits(bitmap->data, length + i, next_bits(bits, first + i, count - i));
    return true;
}

bool needle__bits_pack(needle__buf *bitmap, size_t length, const uint8_t *bytes, size_t count)
{
    const uint64_t low7 = UINT64_C(0x7f7f7f7f7f7f7f7f), gather = UINT64_C(0x0102040810204080);
    if (!grow(bitmap, length, count))
        return false;
    size_t i = 0;
    for (; i + 8 <= count; i += 8) {
        uint64_t word = needle__load64(bytes + i);
        uint64_t nonzero = ((((word & low7) + low7) | word) & ~low7) >> 7;
        put_bits(bitmap->data, length + i, nonzero * gather >> 56);
    }
    for (; i < count; i++)
        bitmap->data[(length + i) / 8] |= (uint8_t)((bytes[i] != 0) << (length + i) % 8);
    return true;
}

size_t needle__bits_count(const uint8_t *bits, size_t first, size_t count)
{
    size_t set = 0;
    for (size_t i = 0; i < count; i += STEP)
        set += (size_t)__builtin_popcountll(next_bits(bits, first + i, count - i));
    return set;
}

void needle__bits_truncate(needle__buf *bitmap, size_t length)
{
    bitmap->size = (length + 7) / 8;
    if (length % 8)
        bitmap->data[length / 8] &= (uint8_t)((1U << length % 8) - 1);
}
