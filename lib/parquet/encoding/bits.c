#include "parquet/encoding/bits.h"

#include "base/bytes.h"

static void unpack(const uint8_t *bits, size_t first, unsigned width, uint32_t *out, size_t count)
{
    uint64_t mask = ((uint64_t)1 << width) - 1;
    for (size_t i = 0; i < count; i++, first += width)
        out[i] = (uint32_t)(needle__load64(bits + first / 8) >> first % 8 & mask);
}

static inline size_t count_ones(const uint8_t *bits, size_t first, size_t count)
{
    enum { STEP = 56 }; /* what one load yields at any bit offset */
    size_t ones = 0;
    while (count > 0) {
        size_t step = count < STEP ? count : STEP;
        ones += (size_t)__builtin_popcountll(needle__load64(bits + first / 8) >> first % 8 << (64 - step));
        first += step;
        count -= step;
    }
    return ones;
}

static size_t count_equal(const uint32_t *values, size_t count, uint32_t wanted)
{
    size_t equal = 0;
    for (size_t i = 0; i < count; i++)
        equal += values[i] == wanted;
    return equal;
}

const needle__bit_kernels *needle__bits_portable(void)
{
    static const needle__bit_kernels kernels = {unpack, count_ones, count_equal};
    return &kernels;
}

#ifdef __x86_64__
#include <immintrin.h>

#define AVX2 __attribute__((target("avx2,popcnt")))

/* Eight values take `width` whole bytes, so one shuffle and one set of shifts serve every group of eight.
 * Each half of the register loads from the byte where its four values begin. */
AVX2 static void unpack_avx2(const uint8_t *bits, size_t first, unsigned width, uint32_t *out, size_t count)
{
    enum { WIDEST = 25 }; /* that fits a 32-bit lane at any bit offset */
    size_t done = 0;
    if (width <= WIDEST && count >= 16) {
        int w = (int)width, low = (int)(first % 8), middle = low + 4 * w, high = middle % 8;
        __m256i starts = _mm256_setr_epi32(low, low + w, low + 2 * w, low + 3 * w, high, high + w,
                                           high + 2 * w, high + 3 * w);
        __m256i shifts = _mm256_and_si256(starts, _mm256_set1_epi32(7));
        __m256i shuffle =
            _mm256_add_epi32(_mm256_mullo_epi32(_mm256_srli_epi32(starts, 3), _mm256_set1_epi32(0x01010101)),
                             _mm256_set1_epi32(0x03020100));
        __m256i mask = _mm256_set1_epi32((1 << w) - 1);
        for (const uint8_t *p = bits + first / 8; done + 8 <= count; done += 8, p += width) {
            __m256i bytes = _mm256_loadu2_m128i((const __m128i_u *)(p + middle / 8), (const __m128i_u *)p);
            __m256i values = _mm256_srlv_epi32(_mm256_shuffle_epi8(bytes, shuffle), shifts);
            _mm256_storeu_si256((__m256i_u *)(out + done), _mm256_and_si256(values, mask));
        }
    }
    unpack(bits, first + done * width, width, out + done, count - done);
}

/* Looks up the count of each half byte, 256 bits at a time. */
AVX2 static size_t count_ones_avx2(const uint8_t *bits, size_t first, size_t count)
{
    size_t head = (8 - first % 8) % 8;
    if (count < head + 256)
        return count_ones(bits, first, count);
    const __m256i table =
        _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4));
    const __m256i nibble = _mm256_set1_epi8(15), zero = _mm256_setzero_si256();
    __m256i sums = zero;
    size_t done = head;
    for (; done + 256 <= count; done += 256) {
        __m256i bytes = _mm256_loadu_si256((const __m256i_u *)(bits + (first + done) / 8));
        __m256i low = _mm256_shuffle_epi8(table, _mm256_and_si256(bytes, nibble));
        __m256i high = _mm256_shuffle_epi8(table, _mm256_and_si256(_mm256_srli_epi16(bytes, 4), nibble));
        sums = _mm256_add_epi64(sums, _mm256_sad_epu8(_mm256_add_epi8(low, high), zero));
    }
    return (size_t)(sums[0] + sums[1] + sums[2] + sums[3]) + count_ones(bits, first, head) +
           count_ones(bits, first + done, count - done);
}

AVX2 static size_t count_equal_avx2(const uint32_t *values, size_t count, uint32_t wanted)
{
    __m256i target = _mm256_set1_epi32((int)wanted);
    size_t equal = 0, done = 0;
    for (; done + 8 <= count; done += 8) {
        __m256i same = _mm256_cmpeq_epi32(_mm256_loadu_si256((const __m256i_u *)(values + done)), target);
        equal += (size_t)__builtin_popcount((unsigned)_mm256_movemask_ps(_mm256_castsi256_ps(same)));
    }
    return equal + count_equal(values + done, count - done, wanted);
}
#endif

const needle__bit_kernels *needle__bits(void)
{
#ifdef __x86_64__
    static const needle__bit_kernels kernels = {unpack_avx2, count_ones_avx2, count_equal_avx2};
    if (__builtin_cpu_supports("avx2"))
        return &kernels;
#endif
    return needle__bits_portable();
}
