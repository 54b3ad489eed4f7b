/* The AVX2 and the portable bit kernels, each against bit-by-bit arithmetic. */
#include "unit.h"

#include "base/buf.h"
#include "base/memory.h"
#include "parquet/encoding/bits.h"

enum { MOST = 700 };

static uint32_t slow_value(const uint8_t *bits, size_t first, unsigned width)
{
    uint32_t value = 0;
    for (unsigned k = 0; k < width; k++)
        value |= (uint32_t)(bits[(first + k) / 8] >> (first + k) % 8 & 1) << k;
    return value;
}

static void check_kernels(const needle__bit_kernels *kernels)
{
    uint8_t bits[MOST * 4 + 8 + NEEDLE__BUF_SLACK];
    uint32_t values[MOST + 1];
    uint64_t seed = 7;
    for (unsigned round = 0; round < 33 * 64; round++) {
        unsigned width = round % 33;
        size_t first = round / 33, count = unit_random(&seed) % MOST, ones = 0, equal = 0;
        for (size_t i = 0; i < sizeof bits; i++)
            bits[i] = (uint8_t)unit_random(&seed);

        values[count] = 0xdeadbeef;
        kernels->unpack(bits, first, width, values, count);
        assert_int_equal(values[count], 0xdeadbeef);
        for (size_t i = 0; i < count; i++) {
            assert_int_equal(values[i], slow_value(bits, first + i * width, width));
            equal += values[i] == values[0];
            ones += slow_value(bits, first + i, 1);
        }
        assert_int_equal(kernels->count_equal(values, count, values[0]), equal);
        assert_int_equal(kernels->count_ones(bits, first, count), ones);
    }
}

static void portable_kernels_are_right(void **state)
{
    (void)state;
    check_kernels(needle__bits_portable());
}

static void avx2_kernels_give_the_same(void **state)
{
    (void)state;
    if (needle__bits() == needle__bits_portable())
        skip();
    check_kernels(needle__bits());
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(portable_kernels_are_right),
        cmocka_unit_test(avx2_kernels_give_the_same),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
