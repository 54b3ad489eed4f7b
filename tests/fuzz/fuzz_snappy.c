/* A Snappy stream, decoded in steps. The verdict and the bytes must be libsnappy's. */
#include <snappy-c.h>

#include "fuzz.h"
#include "parquet/page/snappy.h"

enum { LARGEST = 1 << 18 };

static bool decode(needle__bytes elements, uint8_t *out, size_t size)
{
    uint8_t *in = calloc(elements.left + NEEDLE__BUF_SLACK, 1);
    FUZZ_REQUIRE(in);
    memcpy(in, elements.next, elements.left);
    needle__snappy s = {in, in + elements.left, out, out, out + size};
    bool valid = true;
    for (size_t step = 1 + elements.left % 509; valid && s.out < s.out_end; step *= 3)
        valid = needle__snappy_decode(&s, s.out + NEEDLE__MIN(step, (size_t)(s.out_end - s.out)));
    valid = valid && s.in == s.in_end;
    free(in);
    return valid;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    needle__bytes elements = {data, size};
    uint64_t length;
    size_t their_length;
    if (snappy_uncompressed_length((const char *)data, size, &their_length) != SNAPPY_OK ||
        !needle__bytes_varint(&elements, &length) || length > LARGEST)
        return 0;
    uint8_t *ours = malloc(length + NEEDLE__BUF_SLACK);
    char *theirs = malloc(length + 1);
    FUZZ_REQUIRE(ours && theirs && their_length == length);
    bool valid = snappy_uncompress((const char *)data, size, theirs, &their_length) == SNAPPY_OK;
    /* libsnappy takes a literal of 2^32 bytes for an empty one. */
    FUZZ_REQUIRE(decode(elements, ours, length) ? valid && memcmp(ours, theirs, length) == 0
                                                : !valid || memmem(data, size, "\xfc\xff\xff\xff\xff", 5));
    free(ours);
    free(theirs);
    return 0;
}
