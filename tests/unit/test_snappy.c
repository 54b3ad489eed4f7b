/* Our Snappy decoder against libsnappy: the same bytes, and the same verdict on damaged input. */
#include "unit.h"

#include <snappy-c.h>

#include "base/buf.h"
#include "base/memory.h"
#include "parquet/page/snappy.h"

/* Noise mixed with repeats of every distance and length, some of which overlap themselves. */
static void make_input(uint64_t *seed, needle__buf *out)
{
    size_t size = unit_random(seed) % (unit_random(seed) % 4 ? 600 : 200000);
    size_t reach = (size_t)1 << (1 + unit_random(seed) % 16), longest = (size_t)2 << unit_random(seed) % 8;
    assert_true(needle__buf_reserve(out, size + longest));
    while (out->size < size) {
        size_t length = 1 + unit_random(seed) % longest, distance = 1 + unit_random(seed) % reach;
        bool copy = distance <= out->size && unit_random(seed) % 3;
        for (; length > 0; length--, out->size++)
            out->data[out->size] = copy ? out->data[out->size - distance] : (uint8_t)unit_random(seed);
    }
}

static void compress(const needle__buf *plain, needle__buf *packed)
{
    size_t size = snappy_max_compressed_length(plain->size);
    packed->data = calloc(1, size + NEEDLE__BUF_SLACK);
    assert_int_equal(snappy_compress((char *)plain->data, plain->size, (char *)packed->data, &size),
                     SNAPPY_OK);
    packed->size = size;
}

/* Decodes in steps of random length, as a lookup that stops early and goes on does. */
static bool decode(uint64_t *seed, needle__bytes in, uint8_t *out, size_t size)
{
    uint64_t declared;
    if (!needle__bytes_varint(&in, &declared) || declared != size)
        return false;
    needle__snappy s = {in.next, in.next + in.left, out, out, out + size};
    for (size_t until = 0; until < size;) {
        until += 1 + unit_random(seed) % 5000;
        until = NEEDLE__MIN(until, size);
        if (!needle__snappy_decode(&s, out + until))
            return false;
        assert_true(s.out >= out + until && s.out <= s.out_end);
    }
    return s.in == s.in_end;
}

static void agrees_with_libsnappy(void **state)
{
    (void)state;
    size_t refused = 0;
    for (uint64_t round = 0, seed = 1; round < 1500; round++) {
        needle__buf plain = {0}, packed = {0};
        make_input(&seed, &plain);
        compress(&plain, &packed);
        for (size_t flips = round % 3; flips > 0 && packed.size > 3; flips--)
            packed.data[3 + unit_random(&seed) % (packed.size - 3)] ^= (uint8_t)(1 << unit_random(&seed) % 8);

        size_t size = plain.size;
        uint8_t *ours = malloc(size + NEEDLE__BUF_SLACK);
        bool valid =
            snappy_uncompress((char *)packed.data, packed.size, (char *)plain.data, &size) == SNAPPY_OK;
        assert_int_equal(decode(&seed, needle__buf_bytes(&packed), ours, plain.size), valid);
        if (valid)
            assert_memory_equal(ours, plain.data, plain.size);
        refused += !valid;
        free(ours);
        needle__buf_release(&plain);
        needle__buf_release(&packed);
    }
    assert_in_range(refused, 50, 1000);
}

static void decodes_elements_that_libsnappy_never_writes(void **state)
{
    static const struct {
        const char *name;
        uint8_t in[16 + NEEDLE__BUF_SLACK];
        size_t size;
        const char *expected; /* NULL: refused */
    } cases[] = {
        {"four-byte offset", {5, 0x04, 'a', 'b', 0x0b, 2, 0, 0, 0}, 9, "ababa"},
        {"four-byte length", {5, 0xfc, 4, 0, 0, 0, 'h', 'e', 'l', 'l', 'o'}, 11, "hello"},
        {"offset of zero", {5, 0x00, 'a', 0x01, 0}, 5, NULL},
        {"copy before the start", {5, 0x00, 'a', 0x01, 2}, 5, NULL},
        {"copy past the end", {5, 0x00, 'a', 0x05, 1}, 5, NULL},
        {"largest literal", {5, 0xfc, 0xff, 0xff, 0xff, 0xff, 'h'}, 7, NULL},
    };
    (void)state;
    for (size_t i = 0; i < NEEDLE__COUNT(cases); i++) {
        uint8_t out[5 + NEEDLE__BUF_SLACK];
        uint64_t seed = 1;
        bool valid = decode(&seed, (needle__bytes){cases[i].in, cases[i].size}, out, 5);
        if (valid != (cases[i].expected != NULL) ||
            (cases[i].expected && memcmp(out, cases[i].expected, 5) != 0))
            fail_msg("case \"%s\"", cases[i].name);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_libsnappy),
        cmocka_unit_test(decodes_elements_that_libsnappy_never_writes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
